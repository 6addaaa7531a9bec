"""Recognises checking tools in commands, so that no tool is run by two gates."""

import re

_PATTERNS = {
    "tests": {
        "pytest": r"py\.?test",
        "unittest": r"-m unittest",
        "django": r"manage\.py test",
        "jest": r"jest",
        "vitest": r"vitest",
        "mocha": r"mocha",
        "node test": r"node --test|bun test",
        "go test": r"(?:go|\$GO\w*) test|gotestsum|richgo test",
        "cargo test": r"(?:cargo|\$CARGO)(?: \+\S+)? (?:test|nextest)",
        "ctest": r"ctest|cmake --build .*(?:--target|-t) test|(?:make|ninja) -C \S*build\S* test",
        "meson test": r"meson test",
        "jvm test": r"(?:mvnw?|gradlew?) (?:\S+ )*?(?:test|verify|check|build)",
        "dotnet test": r"dotnet test",
        "ruby test": r"rspec|(?:rake|rails) (?:test|spec)",
        "phpunit": r"phpunit|pest",
        "deno test": r"deno test",
        "mix test": r"mix test",
    },
    "type_check": {
        "mypy": r"mypy",
        "pyright": r"pyright",
        "tsc": r"(?:vue-)?tsc",
        "phpstan": r"phpstan|psalm",
        "sorbet": r"srb tc",
        "deno check": r"deno check",
    },
    "lint": {
        "ruff": r"ruff(?![ -]format)(?:-check)?",
        "flake8": r"flake8",
        "pylint": r"pylint",
        "eslint": r"eslint",
        "biome lint": r"biome[ -](?:lint|check|ci)",
        "go vet": r"go[ -]vet",
        "golangci-lint": r"golangci-lint(?:-full)?",
        "clippy": r"clippy",
        "rubocop": r"rubocop|standardrb",
        "phpcs": r"phpcs",
        "deno lint": r"deno lint",
        "credo": r"credo",
        "pre-commit": r"(?:pre[-_]commit|prek) run",
    },
    "format": {
        "ruff format": r"ruff[ -]format",
        "black": r"black(?:-jupyter)?",
        "isort": r"isort",
        "prettier": r"prettier",
        "biome format": r"biome[ -](?:format|check|ci)",
        "gofmt": r"go[ -]?fmt",
        "cargo fmt": r"cargo(?: \+\S+)?[ -]fmt|rustfmt",
        "deno fmt": r"deno[ -]fmt",
        "mix format": r"mix[ -]format",
        "dotnet format": r"dotnet[ -]format",
        "spotless": r"spotless:?[cC]heck",
        "php format": r"php-cs-fixer|pint",
    },
}
_TOOLS = {name: pattern for patterns in _PATTERNS.values() for name, pattern in patterns.items()}
_KINDS = {name: kind for kind, patterns in _PATTERNS.items() for name in patterns}
_SCRIPT = (
    r"\b(?:(?:npm|pnpm|yarn|composer)(?: -s| --silent)?(?: run(?:-script)?)?|bun run|deno task)(?: --\S+)*"
    r" (?!(?:run|run-script|build|install|ci|exec|audit)\b)(\w[\w:-]*)"
)
FORMATTERS = frozenset(_PATTERNS["format"])


def tools_in(text: str) -> frozenset[str]:
    """The tools that these commands run. A package script is named `script NAME`."""
    text = re.sub(
        r"(?m)(?:^|\s)#.*|profile\W+black|\b(?:echo|printf|install|add|which|command -v)\b[^;&|\n]*", "", text
    )
    text = re.sub(r"[ \t]+", " ", text)
    found = {name for name, it in _TOOLS.items() if re.search(rf"(?<![\w.=-])(?:{it})(?![\w./=-])", text)}
    return frozenset(found | {f"script {name}" for name in re.findall(_SCRIPT, text)})


def kinds_of(tools: frozenset[str]) -> set[str]:
    kinds = {"tests" if it == "script test" else _KINDS.get(it) for it in tools}
    return {"lint" if kind == "format" else kind for kind in kinds if kind}
