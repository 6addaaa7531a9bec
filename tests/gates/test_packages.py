"""Which packages a package's gates depend on, and when a workspace's gate is split."""

import json
import os
import subprocess

import anyio
import pytest

from bernstein.git.repository import Repository
from bernstein.runtime.package_inputs import PackageInputs
from tests.gates.support import choose, write


def package(name, **fields):
    return json.dumps({"name": f"@shop/{name}", "scripts": {"test": "node --test"}} | fields)


def crate(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\n{more}'


NODE = {
    "package.json": '{"scripts": {"test": "pnpm -r test"}}',
    "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
    "tsconfig.json": '{"compilerOptions": {"paths": {"#b": ["packages/b/src"], "~/*": ["packages/*/src"]}}}',
    "packages/a/test/a.test.js": "import b from '..'; const c = [...b]; require('../src/c'); join(__dirname, 'b')",
    "packages/a/README.md": "See [b](../b), and @shop/c.",
    "scripts/release.js": "import '@shop/b'",
    **{f"packages/{name}/package.json": package(name) for name in "abc"},
}
PYTHON = {
    "pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]',
    "tests/test_all.py": "import shop_b",
    **{f"packages/{name}/pyproject.toml": f'[project]\nname = "Shop.{name}"' for name in "abc"},
    **{f"packages/{name}/src/shop_{name}/__init__.py": "" for name in "abc"},
    **{
        f"packages/{name}/tests/test_it.py": "from tests import x\nPath(__file__).parents[1]"
        for name in "abc"
    },
}
CARGO = {
    "Cargo.toml": '[workspace]\nmembers = ["packages/*"]\n[workspace.dependencies]\nbee = {path = "packages/b"}',
    "Cargo.lock": "".join(f'[[package]]\nname = "shop-{name}"\n' for name in "abc"),
    "packages/a/src/lib.rs": "for i in 0..9 { &x[..]; }",
    **{f"packages/{name}/Cargo.toml": crate(f"shop-{name}") for name in "abc"},
}
GO = {f"packages/{name}/go.mod": f"module example.com/shop/{name}" for name in "abc"}
GO |= {"go.mod": "module example.com/shop", "util/u.go": 'import "example.com/shop/c"'}
A = "packages/a"
USES = [
    *((base, {}, "") for base in (NODE, PYTHON, CARGO, GO)),
    (NODE, {f"{A}/package.json": package("a", dependencies={"@shop/b": "workspace:*"})}, "b"),
    (NODE, {f"{A}/x.js": "require('@shop/b/x')", "packages/b/y.js": "import '../c/z.js'"}, "bc"),
    (NODE, {f"{A}/x.ts": "import x from '#b'"}, "b"),
    (NODE, {f"{A}/x.ts": "import x from '~/c'"}, "c"),
    (NODE, {f"{A}/src/x.js": "read(join(__dirname, '..', '..', 'b', 'data'))"}, "b"),
    (NODE, {f"{A}/src/x.js": "read('../c/data')"}, "c"),
    (NODE, {f"{A}/src/x.js": "glob(`${__dirname}/../../*/data`)"}, "bc"),
    (NODE, {f"{A}/x.js": "import '../../scripts/release'"}, "b"),
    (NODE, {f"{A}/x.js": "import '../../preset'", "preset.ts": "import './packages/c/x'"}, "c"),
    (NODE, {f"{A}/link": "-> ../c/data"}, "c"),
    (NODE, {"vitest.config.ts": "alias: {x: './packages/b/src'}"}, "b"),
    (NODE, {f"{A}/run.sh": "gen --all", "packages/b/package.json": package("b", bin={"gen": "x"})}, "b"),
    (NODE, {"packages/b/package.json": package("b", scripts={"postinstall": "x"})}, "b"),
    (NODE, {f"{A}/package.json": package("a", scripts={"test": "pnpm -w run all"})}, "bc"),
    (NODE, {f"{A}/package.json": package("a", scripts={"test": "tsc"})}, "bc"),
    (NODE, {f"{A}/x.js": "import '@shop/b'", ".gitattributes": "*.js -diff"}, "b"),
    *(
        (NODE, {"vitest.config.ts": f"setupFiles: [{it}]", "setup.ts": "import '@shop/b'"}, "b")
        for it in ("'./setup'", "'setup.ts'", "'<rootDir>/setup'", "resolve(__dirname, 'setup.ts')")
    ),
    (NODE, {"package.json": '{"scripts": {"postinstall": "node scripts/release.js"}}'}, "b"),
    (NODE, {"package.json": '{"scripts": {"postinstall": "graphql-codegen"}}'}, "bc"),
    (NODE, {"packages/b/package.json": package("eslint-config")}, "b"),
    (NODE, {f"{A}/x.js": "glob('packages/*/data', {cwd: root})"}, "bc"),
    *(
        (NODE, {f"{A}/x.js": line}, "bc")
        for line in (
            "await import(`@shop/${name}`)",
            "require(['@shop', name].join('/'))",
            "require(\n  config.plugin,\n)",
            "spawn('npx', ['@shop/' + name])",
            "read(join('node_modules', name))",
        )
    ),
    *(
        (NODE, {f"{A}/x.js": line}, "")
        for line in (
            "require('fs'); await import(/* lazy */ 'left-pad'); createRequire(url)",
            "await import(`./locales/${name}.js`)",
            "ignore = ['node_modules', 'dist']",
        )
    ),
    (NODE, {"packages/b/x.js": "require(name)"}, ""),
    (PYTHON, {f"{A}/x.py": "importlib.import_module(os.environ['BACKEND'])"}, "bc"),
    (PYTHON, {f"{A}/x.py": "import_module('shop' + suffix)"}, "bc"),
    (PYTHON, {f"{A}/x.py": "run([sys.executable, '-m', f'shop_{name}'])"}, "bc"),
    (PYTHON, {f"{A}/x.py": "for found in pkgutil.iter_modules():"}, "bc"),
    (PYTHON, {f"{A}/x.py": "import_module('json'); import_module(f'.{name}', __package__)"}, ""),
    (GO, {f"{A}/x.go": 'import(\n\t"fmt"\n)'}, ""),
    (PYTHON, {"conftest.py": "pytest_plugins = [\n'tests.test_it',\n]"}, "b"),
    (PYTHON, {f"{A}/tests/x.py": "HERE = Path(__file__).parent\nOWN = HERE.parent\nALL = OWN.parent"}, "bc"),
    (PYTHON, {f"{A}/x.py": "join(dirname(__file__), os.pardir)"}, "bc"),
    (PYTHON, {f"{A}/tests/x.py": "Path.cwd().parent"}, "bc"),
    (PYTHON, {f"{A}/pyproject.toml": '[project]\nname = "Shop.a"\ndependencies = ["shop-b>=1"]'}, "b"),
    (PYTHON, {f"{A}/x.py": "import os, shop_c.x"}, "c"),
    (PYTHON, {f"{A}/x.py": "from helpers import x", "helpers/x.py": "from shop_b import y"}, "b"),
    (PYTHON, {"conftest.py": "pytest_plugins = ['shop_c.fixtures']"}, "c"),
    (PYTHON, {f"{A}/x.py": "HERE = Path(__file__).parent\nALL = HERE.parent"}, "bc"),
    (CARGO, {f"{A}/Cargo.toml": crate("shop-a", "[dependencies]\nbee.workspace = true")}, "b"),
    (CARGO, {f"{A}/src/x.rs": 'include_str!("../../c/data")'}, "c"),
    (GO, {f"{A}/x.go": 'import (\n\tother "example.com/shop/b/x"\n)'}, "b"),
    (GO, {f"{A}/x.go": 'import "example.com/shop/util"'}, "c"),
]


async def what_a_uses(folder, trees):
    repository = await Repository.discover(folder, os.environ)
    try:
        inputs = PackageInputs(repository)
        found = [await inputs.of(tree, A) for tree in trees]
        assert await inputs.of(trees[0], "scripts") == ()
    finally:
        repository.close()
    return ["".join(name for name in "bc" if f"!packages/{name}" not in globs) for globs in found]


def test_a_package_depends_on_what_it_declares_or_mentions(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    for number, (base, edits, _) in enumerate(USES):
        folder = write(tmp_path / str(number), base | edits)
        for path in (path for path, text in edits.items() if text.startswith("-> ")):
            (folder / path).unlink()
            (folder / path).symlink_to(edits[path][3:])
    top = subprocess.check_output("git add -A && git write-tree", shell=True, cwd=tmp_path, text=True).strip()
    names = [f"{top}:{number}" for number in range(len(USES))]
    trees = subprocess.check_output(["git", "rev-parse", *names], cwd=tmp_path, text=True).split()
    found = anyio.run(what_a_uses, tmp_path, trees)
    assert [(edits, got) for (_, edits, used), got in zip(USES, found, strict=True) if got != used] == []


def root_script(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


def by_npm(script, last):
    root = {"workspaces": ["packages/*"], "scripts": {"test": script}}
    files = {f"packages/{name}/package.json": package(name) for name in "abc"}
    return files | {"package.json": json.dumps(root), "packages/d/package.json": last}


SERDE = '[[package]]\nname = "serde"\nsource = "registry"\n'
PLAIN, DERIVE = (
    '[dependencies]\nserde = "1"',
    '[dependencies]\nserde = {version = "1", features = ["derive"]}',
)


def with_serde(a, b):
    crates = {f"{A}/Cargo.toml": crate("shop-a", a), "packages/b/Cargo.toml": crate("shop-b", b)}
    return CARGO | crates | {"Cargo.lock": CARGO["Cargo.lock"] + SERDE}


@pytest.mark.parametrize(
    ("files", "settings", "is_split"),
    [
        (NODE, {}, True),
        (NODE | root_script(test="pnpm -r test", pretest="pnpm -r build"), {}, False),
        (NODE | root_script(test="pnpm -r test && node e2e.js"), {}, False),
        (NODE | root_script(test="pnpm -r test --parallel"), {}, False),
        (NODE, {"pipeline": [{"name": "tests:node", "required": False}]}, False),
        (by_npm("npm test --workspaces --if-present", "{}"), {}, True),
        (by_npm("npm test --workspaces", "{}"), {}, False),
        (CARGO, {}, True),
        (with_serde(DERIVE, DERIVE), {}, True),
        (with_serde(PLAIN, DERIVE), {}, False),
    ],
)
def test_a_gate_is_split_only_where_the_parts_do_the_same(files, settings, is_split):
    gates, _ = choose(files, **settings)
    folders = [name.split(":", 2)[2:] for name in gates if name.startswith("tests")]
    assert folders == ([[f"packages/{name}"] for name in "abc"] if is_split else [[]])
