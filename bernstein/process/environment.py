"""Which of the user's variables a child process gets."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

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
    # Where toolchains live. Without these, the programs on PATH often cannot start.
    "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "NVM_DIR", "VOLTA_HOME", "ASDF_DIR",
    "JAVA_HOME", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME",
)  # fmt: skip

_NEVER_FOR_GATES = (
    "BERNSTEIN_*", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY",
    "CODEX_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY",
)  # fmt: skip

# With one of these, code that an agent wrote could push, comment or approve as the user.
_FORGE_SECRETS = (
    "GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITHUB_APP_*", "ACTIONS_*_TOKEN",
    "GITLAB_TOKEN", "CI_JOB_TOKEN", "GITEA_TOKEN", "JIRA_API_TOKEN", "LINEAR_API_KEY",
)  # fmt: skip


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


def for_agent(environment: Mapping[str, str], own: Iterable[str]) -> dict[str, str]:
    return for_git(select(environment, (*_FOR_EVERY_AGENT, *own)))


def for_gates(environment: Mapping[str, str], keys: Iterable[str], passed: Iterable[str]) -> dict[str, str]:
    """Tests often need the user's settings, but they run code that an agent wrote: no provider's key."""
    return for_git(
        _without(environment, (*_NEVER_FOR_GATES, *_FORGE_SECRETS, *keys)) | select(environment, passed)
    )
