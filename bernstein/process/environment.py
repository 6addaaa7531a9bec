"""Which of the user's variables a child process gets."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from bernstein.redaction import find_secrets, is_secret_name

# Inherited from a hook or an alias, these would point any git command at the wrong repository.
_REPOSITORY_LOCATORS = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CONFIG",
    "GIT_IMPLICIT_WORK_TREE", "GIT_QUARANTINE_PATH", "GIT_*_PATHSPECS", "GIT_EXTERNAL_DIFF", "GIT_DIFF_OPTS",
)  # fmt: skip

_FOR_EVERY_AGENT = (
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "TMPDIR", "LANG", "LANGUAGE", "LC_*",
    "XDG_*_HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy",
    "all_proxy", "no_proxy", "SSL_CERT_*", "*_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
)  # fmt: skip

# Where toolchains live, how they build, and which package index they ask. Secret ones are left out.
_TOOLCHAIN = (
    "VIRTUAL_ENV", "CONDA_*", "MAMBA_*", "PYENV_*", "PYTHONPATH", "PYTHONHOME", "PIP_*", "UV_*", "POETRY_*", "PDM_*",
    "PIPENV_*", "NVM_*", "VOLTA_*", "FNM_*", "NODE_PATH", "NODE_OPTIONS", "npm_config_*", "NPM_CONFIG_*",
    "pnpm_config_*", "PNPM_*", "YARN_*", "BUN_*", "COREPACK_*", "DENO_*", "PLAYWRIGHT_BROWSERS_PATH", "ASDF_*", "MISE_*",
    "__MISE_*", "NIX_*", "HOMEBREW_PREFIX", "HOMEBREW_CELLAR", "SDKMAN_DIR", "JAVA_HOME", "JAVA_TOOL_OPTIONS", "JDK_*",
    "MAVEN_*", "M2_HOME", "GRADLE_*", "ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_NDK_*", "GOPATH", "GOROOT", "GOBIN",
    "GOFLAGS", "GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOCACHE", "GOMODCACHE", "GOTOOLCHAIN",
    "CGO_*", "CARGO_*", "RUSTUP_*", "RUSTFLAGS", "RUSTC_WRAPPER", "RBENV_*", "GEM_HOME", "GEM_PATH", "BUNDLE_PATH",
    "BUNDLE_MIRROR__*", "COMPOSER_HOME", "MIX_HOME", "HEX_HOME", "HEX_MIRROR", "DOTNET_*", "NUGET_PACKAGES", "CC", "CXX",
    "CPP", "FC", "AR", "LD", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "CPATH", "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "DYLD_*_PATH", "PKG_CONFIG*", "CMAKE_*", "CCACHE_*",
    "SCCACHE_DIR", "VCPKG_ROOT", "CONAN_HOME", "CUDA_HOME", "CUDA_PATH", "OPENSSL_*DIR", "SDKROOT", "DEVELOPER_DIR",
    "MACOSX_DEPLOYMENT_TARGET", "ARCHFLAGS",
)  # fmt: skip
_LOGIN_IN_URL = re.compile(r"(?<=://)[^\s/@]*:[^\s/@]*@|(?<=https://)[^\s/:@]{20,}@")
_LOOPBACK = re.compile(
    r"(?i)(?:[\w+:]+://(?:[^\s/@]*@)?|(?:.*[\s;])?(?:host|server|data source)=)(?:localhost|127(?:\.\d+){3}|\[::1\])"
    r"(?:[:/;?\s].*|,\d.*)?"
)

_NEVER_FOR_GATES = ("BERNSTEIN_*", "GITHUB_APP_*")
_AGENTS_OF_KEYS = ("SSH_AUTH_SOCK", "GPG_AGENT_INFO")
"""With these, code that an agent wrote could push or sign as the user."""


def select(environment: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    exact = set(patterns)
    wild = [pattern for pattern in exact if not pattern.isidentifier()]
    return {
        name: value
        for name, value in environment.items()
        if name in exact or any(fnmatchcase(name, pattern) for pattern in wild)
    }


def _without(environment: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    unwanted = select(environment, patterns)
    return {name: value for name, value in environment.items() if name not in unwanted}


def for_git(environment: Mapping[str, str]) -> dict[str, str]:
    return _without(environment, _REPOSITORY_LOCATORS)


def _without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """The address of a service on this machine is no secret, even with its password."""
    kept = {}
    for name, value in environment.items():
        is_address = re.search("(?i)(URL|URI|DSN|CONNECTION_STRING)$", name) and "WEBHOOK" not in name
        if (is_address and _LOOPBACK.fullmatch(value)) or name.upper().endswith("_PROXY"):
            kept[name] = value
        elif is_secret_name(name) or name in _AGENTS_OF_KEYS:
            continue
        elif not _LOGIN_IN_URL.search(value):
            if not any(secret.certain for secret in find_secrets(value)):
                kept[name] = value
        elif select({name: value}, _TOOLCHAIN):
            # Without the variable, a private package's name would be looked up in the public index.
            kept[name] = _LOGIN_IN_URL.sub("", value)
    return kept


def for_agent(environment: Mapping[str, str], own: Iterable[str]) -> dict[str, str]:
    toolchain = _without_secrets(select(environment, _TOOLCHAIN))
    return for_git(toolchain | select(environment, (*_FOR_EVERY_AGENT, *own)))


def for_gates(environment: Mapping[str, str], keys: Iterable[str], passed: Iterable[str]) -> dict[str, str]:
    """Tests often need the user's settings, but they run code that an agent wrote: no secret that was not named."""
    general = _without_secrets(_without(environment, (*_NEVER_FOR_GATES, *keys)))
    if any(name.startswith("GIT_CONFIG_VALUE_") for name in environment.keys() - general.keys()):
        general = _without(general, ["GIT_CONFIG_COUNT"])  # Git refuses a list with a gap in it.
    return for_git(general | select(environment, passed))


def path_for_agents(root: Path, environment: Mapping[str, str]) -> str:
    """An agent's own program may be installed among the checkout's packages."""
    in_checkout = (root / folder for folder in (".venv/bin", "venv/bin", "node_modules/.bin"))
    return os.pathsep.join(
        [environment.get("PATH", os.defpath), *(str(it) for it in in_checkout if it.is_dir())]
    )
