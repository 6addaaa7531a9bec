"""With the real package managers, a change runs the gates of the packages that it can affect, and no others."""

import json
import os

import pytest

from tests.real.lab import TOOLS
from tests.scratch import Scratch

NAMES = ("base", "user", "lone")


def node(manager):
    def package(name):
        uses = {"base": "workspace:*" if manager == "pnpm" else "*"} if name == "user" else {}
        fields = {"name": name, "version": "1.0.0", "dependencies": uses, "scripts": {"test": "node --test"}}
        test = f"require('fs').appendFileSync(process.env.HERE + '/ran', '{name}\\n');\n"
        test += "require('assert').equal(require('./index'), 1);\n" * (name != "base")
        code = "require('base')" if uses else "1"
        return {
            "package.json": json.dumps(fields),
            "index.js": f"module.exports = {code};\n",
            "a.test.js": test,
        }

    root = {"package.json": '{"workspaces": ["p/*"], "scripts": {"test": "npm test --workspaces"}}'}
    if manager == "pnpm":
        root = {
            "package.json": '{"scripts": {"test": "pnpm -r test"}}',
            "pnpm-workspace.yaml": "packages: [p/*]",
        }
    return root, package, f"{manager} install --offline", "index.js", "//"


def uv():
    def package(name):
        project = f'[project]\nname = "{name}"\nversion = "1"\n[tool.uv]\npackage = false\n'
        test = "import os, sys, unittest\n" + "sys.path.append('../base')\n" * (name == "user")
        test += f"import {name}\nclass Test(unittest.TestCase):\n    def test(self):\n"
        test += f"        open(os.environ['HERE'] + '/ran', 'a').write('{name}\\n')\n"
        test += f"        self.assertEqual({name}.N, 1)\n" * (name != "base")
        code = "from base import N\n" if name == "user" else "N = 1\n"
        return {"pyproject.toml": project, f"{name}.py": code, "test_it.py": test}

    root = '[project]\nname = "shop"\nversion = "1"\n[tool.uv.workspace]\nmembers = ["p/*"]\n'
    return {"pyproject.toml": root}, package, "uv sync --offline", "NAME.py", "#"


def cargo():
    def package(name):
        manifest = (
            f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
        )
        manifest += '[dependencies]\nbase = {path = "../base"}\n' * (name == "user")
        code = f"pub const N: u8 = {'base::N' if name == 'user' else 1};\n#[test]\nfn it() {{\n"
        code += 'let file = std::fs::File::options().append(true).open(std::env::var("HERE").unwrap() + "/ran");\n'
        code += f'std::io::Write::write(&mut file.unwrap(), b"{name}\\n").unwrap();\n'
        return {"Cargo.toml": manifest, "src/lib.rs": code + "assert!(N < 2);\n" * (name != "base") + "}\n"}

    root = {"Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["p/*"]\n'}
    return root, package, "cargo generate-lockfile --offline", "src/lib.rs", "//"


def go():
    def package(name):
        code = 'import "shop.test/base"\nconst N = base.N' if name == "user" else "const N = 1"
        test = f'package {name}\nimport ("os"; "testing")\nfunc TestIt(t *testing.T) {{\n'
        test += 'file, _ := os.OpenFile(os.Getenv("HERE")+"/ran", os.O_APPEND|os.O_WRONLY, 0)\n'
        test += f'file.WriteString("{name}\\n")\n' + "if N > 1 { t.Fail() }\n" * (name != "base") + "}\n"
        module = f"module shop.test/{name}\ngo 1.21\n"
        return {"go.mod": module, "a.go": f"package {name}\n{code}\n", "a_test.go": test}

    return (
        {"go.work": "go 1.21\nuse (\n./p/base\n./p/user\n./p/lone\n)\n"},
        package,
        "go test ./p/base",
        "a.go",
        "//",
    )


CASES = {"npm": node("npm"), "pnpm": node("pnpm"), "uv": uv(), "cargo": cargo(), "go": go()}
TOOLS_OF = {"npm": ["node"], "pnpm": ["node", "pnpm"]}


@pytest.fixture
def project(request, tmp_path):
    if not os.environ.get("SEALED"):
        pytest.skip("real tools run only through tests/real/run.sh, which keeps them off the network")
    names = [name for mark in request.node.iter_markers("real") for name in mark.args]
    folders = [str(link.resolve().parent) for name in names for link in TOOLS.glob(f"{name}/bin/*")]
    scratch = Scratch(tmp_path)
    own = [str(TOOLS / name / "bin") for name in names]
    scratch.env["PATH"] = os.pathsep.join([f"{tmp_path}/bin", *own, *folders, os.environ["PATH"]])
    scratch.env |= {
        "GOFLAGS": "-count=1",
        "GOCACHE": str(TOOLS / "go/cache"),
        "UV_OFFLINE": "1",
        "npm_config_offline": "true",
    }
    yield scratch
    scratch.kill_everything()


@pytest.mark.parametrize(
    "tool", [pytest.param(it, marks=pytest.mark.real(*TOOLS_OF.get(it, [it]))) for it in CASES]
)
def test_a_change_runs_the_gates_of_its_package_and_of_those_that_use_it(project, tool):
    root, package, install, source, comment = CASES[tool]
    files = {f"p/{name}/{path}": text for name in NAMES for path, text in package(name).items()}
    project.write(root | files)
    project.sh(f"{install}; : >../ran")
    ignored = {".gitignore": "node_modules\n.venv\ntarget\n__pycache__\n"}
    gates = {"tests": None, "allow": [{"check": "protected_paths", "path": "p/added"}]}
    project.init(ignored, quality_gates=gates, review={"mode": "off"}, max_retries=0)

    lone, base = (f"p/{name}/{source.replace('NAME', name)}" for name in ("lone", "base"))
    works = {
        "readme": 'until (($(wc -l <"$HERE/ran") > 3)); do sleep 0.1; done; echo More. >>README.md',
        "lone": f"echo '{comment} More.' >>{lone}",
        "added": "cp -R p/lone p/added; sed -i.old s/lone/added/ p/added/*; rm p/added/*.old",
        "moved": "git mv p/added p/moved",
        "broken": f"sed -i.old '/= 1/s/1/2/' {base}; rm {base}.old",
    }
    names = [name for name in works if tool == "npm" or name not in ("added", "moved")]
    for before, name in zip([None, *names], names, strict=False):
        project.task(name, f'echo "={name}" >>"$HERE/ran"; {works[name]}', after=filter(None, [before]))
    done = project.run(expect=3)
    assert project.landed() == names[:-1], done.err
    ran = {words[0]: set(words[1:]) for words in map(str.split, project.sh("cat ../ran").split("=")[1:])}
    assert (ran["readme"], ran["lone"]) == (set(NAMES), {"lone"}) and ran["broken"] <= {"base", "user"}
    assert "p/user" in done.task("broken")["reason"]
    assert all("added" in ran[name] for name in names[2:-1])
