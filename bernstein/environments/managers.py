"""The package managers, and what to run for each."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Manager:
    """Commands run in the project's folder. `{options}` stands for the chosen groups and extras."""

    program: str
    language: str
    locks: tuple[str, ...] = ()
    strict: tuple[str, ...] = ()
    """Installs exactly what the lock file says, and fails if that is stale. Each is tried in turn."""
    lenient: tuple[str, ...] = ()
    """Installs what the manifests say, with a stale lock file or none. Each is tried in turn."""
    check: str = ""
    """Succeeds if the lock file agrees with the manifests, and so spares `relock`."""
    relock: str = ""
    sync: str = ""
    """What a user would type."""
    scripts: tuple[str, ...] = ()
    """The scripts of the project's own packages that an install runs."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For every process in the workspace. Most keep the manager from linking to a shared store."""


MANIFESTS = {
    "python": ("pyproject.toml", "setup.py", "setup.cfg"),
    "node": ("package.json", "pnpm-workspace.yaml"),
    "php": ("composer.json",),
    "elixir": ("mix.exs",),
    "ruby": ("Gemfile",),
}
PACKAGE_FOLDERS = {
    "python": ".venv",
    "node": "node_modules",
    "php": "vendor",
    "elixir": "deps",
    "ruby": "vendor/bundle",
}
PYTHON_VARIABLES = {
    # Elsewhere, uv's `clone` may fall back to hard links.
    "UV_LINK_MODE": "clone" if sys.platform == "darwin" else "copy",
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "PDM_USE_VENV": "true",
    "PDM_VENV_IN_PROJECT": "true",
    "PDM_INSTALL_CACHE": "false",
}

_SCRIPTS = ("install", "postinstall", "prepare")
_NPM = "--no-audit --no-fund --no-update-notifier --prefer-offline"
# Poetry 1 upgrades everything unless told not to, and Poetry 2 refuses the option.
_POETRY_LOCK = "poetry lock -n $(poetry lock --help | grep -o -e --no-update | head -n 1)"
_POETRY_SYNC = "poetry install --sync -n {options}"
_PDM_SYNC = "pdm sync --clean-unselected --fail-fast {options}"
_PDM_LOCK = "pdm lock --update-reuse"
_BERRY = "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install"
_BUNDLE = "(bundle check >/dev/null 2>&1 || bundle config set --local path vendor/bundle) && bundle install"

MANAGERS = {
    "uv": Manager(
        "uv",
        "python",
        ("uv.lock",),
        # Online, uv asks the index about the build backend even when it has everything.
        strict=("uv sync --locked --offline {options}", "uv sync --locked {options}"),
        lenient=("uv sync {options}",),
        check="uv lock --check --offline",
        relock="uv lock",
        sync="uv sync",
    ),
    "poetry": Manager(
        "poetry",
        "python",
        ("poetry.lock",),
        strict=(_POETRY_SYNC,),
        lenient=(f"{_POETRY_LOCK} && {_POETRY_SYNC}",),
        check="poetry check --lock",
        relock=_POETRY_LOCK,
        sync="poetry install",
    ),
    "pdm": Manager(
        "pdm",
        "python",
        ("pdm.lock",),
        strict=(f"(pdm lock --check || ! echo pdm.lock does not match pyproject.toml) && {_PDM_SYNC}",),
        lenient=(f"{_PDM_LOCK} && {_PDM_SYNC}",),
        check="pdm lock --check",
        relock=_PDM_LOCK,
        sync="pdm sync",
        variables={"PDM_CHECK_UPDATE": "false"},
    ),
    "pip": Manager("pip", "python"),
    "pnpm": Manager(
        "pnpm",
        "node",
        ("pnpm-lock.yaml",),
        strict=("CI=true pnpm install --frozen-lockfile --prefer-offline",),
        lenient=("CI=true pnpm install --no-frozen-lockfile --prefer-offline",),
        check="pnpm install --lockfile-only --ignore-scripts --frozen-lockfile",
        relock="pnpm install --lockfile-only --ignore-scripts --no-frozen-lockfile --prefer-offline",
        sync="pnpm install",
        scripts=_SCRIPTS,
        variables={
            "npm_config_package_import_method": "clone-or-copy",  # Up to pnpm 10.
            "pnpm_config_package_import_method": "clone-or-copy",
            "pnpm_config_enable_global_virtual_store": "false",
            "pnpm_config_verify_deps_before_run": "false",
        },
    ),
    "yarn": Manager(
        "yarn",
        "node",
        ("yarn.lock",),
        strict=("yarn install --frozen-lockfile --non-interactive --prefer-offline",),
        lenient=("yarn install --pure-lockfile --non-interactive --prefer-offline",),
        relock="yarn install --ignore-scripts --non-interactive --prefer-offline",
        sync="yarn install",
        scripts=_SCRIPTS,
    ),
    "yarn-berry": Manager(
        "yarn",
        "node",
        ("yarn.lock",),
        strict=("yarn install --immutable",),
        lenient=(_BERRY,),
        relock=f"{_BERRY} --mode=update-lockfile",
        sync="yarn install",
        scripts=("install", "postinstall"),
        variables={"YARN_NM_MODE": "classic"},
    ),
    "bun": Manager(
        "bun",
        "node",
        ("bun.lock", "bun.lockb"),
        strict=("bun install --frozen-lockfile",),
        lenient=("bun install --no-save",),
        relock="bun install --lockfile-only --ignore-scripts",
        sync="bun install",
        scripts=_SCRIPTS,
        # On macOS it clones files.
        variables={} if sys.platform == "darwin" else {"BUN_OPTIONS": "--backend=copyfile"},
    ),
    "npm": Manager(
        "npm",
        "node",
        ("npm-shrinkwrap.json", "package-lock.json"),
        # `npm ci` would throw the copy of the user's packages away, so it only checks the lock file.
        strict=(f"npm ci --dry-run --ignore-scripts {_NPM} >/dev/null && npm install --no-save {_NPM}",),
        lenient=(f"npm install --no-save {_NPM}",),
        relock=f"npm install --package-lock-only --ignore-scripts {_NPM}",
        sync="npm install",
        scripts=_SCRIPTS,
    ),
    "composer": Manager(
        "composer", "php", ("composer.lock",), ("composer install --no-interaction",), sync="composer install"
    ),
    "mix": Manager("mix", "elixir", ("mix.lock",), ("mix deps.get",), sync="mix deps.get"),
    "bundler": Manager(
        "bundle",
        "ruby",
        ("Gemfile.lock",),
        strict=(f"export BUNDLE_FROZEN=true && {_BUNDLE}",),
        lenient=(_BUNDLE,),
        relock="bundle lock",
        sync="bundle install",
    ),
}
LOCKS = {lock: name for name, manager in reversed(MANAGERS.items()) for lock in manager.locks}
"""Only its content tells that a `yarn.lock` is Berry's."""
