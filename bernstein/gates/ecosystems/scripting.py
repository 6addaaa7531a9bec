"""The gates of Ruby, PHP, Deno and Elixir projects."""

import re
from collections.abc import AsyncIterator
from dataclasses import replace

from bernstein.gates.ecosystems.project import DetectedGate, ProjectFolder, offer
from bernstein.gates.ecosystems.tools import tools_in
from bernstein.gates.tool_settings import table

_MINITEST = (
    """ruby -Ilib -Itest -e 'Dir.glob("test/**/{test_*,*_test}.rb").each { |it| require "./#{it}" }'"""
)
_PHP_TOOLS = (
    ("tests", r"tests/Pest\.php", "pest"),
    ("tests", r"phpunit(?:\.dist)?\.xml(?:\.dist)?", "phpunit"),
    ("tests", r"tests/.*Test\.php", "phpunit tests"),
    ("type_check", r"phpstan(?:\.dist)?\.neon(?:\.dist)?", "phpstan analyse --no-progress"),
    ("type_check", r"psalm\.xml(?:\.dist)?", "psalm --no-progress"),
    ("lint", r"\.?phpcs\.xml(?:\.dist)?", "phpcs"),
    ("format", r"\.php-cs-fixer(?:\.dist)?\.php", "php-cs-fixer fix --dry-run --diff --using-cache=no"),
    ("format", r"pint\.json", "pint --test"),
)


async def ruby(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    names = ("Gemfile", "Gemfile.lock", *project.matching(r"[^/]*\.gemspec"))
    gems = "".join([await project.text(name) for name in names])
    # Otherwise Bundler rewrites a lock file that is out of date.
    bundle = "BUNDLE_FROZEN=true bundle exec" if project.has("Gemfile.lock") else "bundle exec"

    def bundled(kind: str, command: str, gem: str) -> DetectedGate:
        is_bundled = project.has("Gemfile") and re.search(rf"\b{gem}", gems)
        return offer(kind, f"{bundle} {command}", "bundle") if is_bundled else offer(kind, command)

    if project.has(".standard.yml"):
        yield bundled("lint", "standardrb --no-fix", "standard")
    elif project.has(".rubocop.yml"):
        yield bundled("lint", "rubocop", "rubocop")
    if project.has("sorbet/config"):
        yield bundled("type_check", "srb tc", "sorbet")
    has_specs = project.matching(r"spec/.*_spec\.rb")
    if has_specs:
        yield bundled("tests", "rspec", "rspec")
    if project.matching(r"test/(?:.*/)?(?:test_(?!helper)[^/]*|[^/]*_test)\.rb"):
        if project.has("bin/rails"):
            found = bundled("tests", "ruby bin/rails test", "rails")
        elif re.search(
            r"TestTask\.(?:new|create)(?!\(? ?:(?!test\b))|task\W+test\b", await project.text("Rakefile")
        ):
            found = bundled("tests", "rake test", "rake")
        else:
            found = bundled("tests", _MINITEST, "(?:minitest|test-unit)")
        yield replace(found, check="minitest" if has_specs else "")


async def php(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    scripts = table(await project.document("composer.json"), "scripts")
    for kind, name in (("tests", "test"), ("tests", "tests"), ("lint", "lint")):
        if script := scripts.get(name):
            found = offer(kind, f"composer run-script --timeout=0 {name}", "composer", "php")
            lines = map(str, script) if isinstance(script, list) else [str(script)]
            yield replace(found, includes=tools_in("\n".join(lines)))
    for kind, settings, command in _PHP_TOOLS:
        if project.matching(settings):
            program = command.split()[0]
            yield offer(kind, f"vendor/bin/{command}", "php", f"vendor/bin/{program}")
            yield offer(kind, command, "php", program)


async def deno(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    settings = await project.document("deno.json") or await project.document("deno.jsonc")
    tasks = table(settings, "tasks")
    frozen = " --frozen" if project.has("deno.lock") else ""
    for kind, name in (("tests", "test"), ("lint", "lint"), ("format", "fmt:check"), ("type_check", "check")):
        if task := tasks.get(name):
            script = task.get("command", "") if isinstance(task, dict) else task
            yield replace(offer(kind, f"deno task {name}"), includes=tools_in(str(script)))
    # A Node package may have a deno.json only to be published for Deno too.
    is_node = "test" in table(await project.document("package.json"), "scripts")
    if not is_node and project.own(r"(?:.*[/._])?test\.[cm]?[jt]sx?|(?:.*/)?__tests__/.*\.[jt]sx?"):
        yield offer("tests", f"deno test --allow-all{frozen}")
    yield offer("lint", "deno lint", configured="lint" in settings or project.uses("deno lint"))
    if "fmt" in settings or project.uses("deno[ -]fmt"):
        yield offer("format", "deno fmt --check")


async def elixir(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    if project.has(".credo.exs") and ":credo" in await project.text("mix.exs"):
        yield offer("lint", "mix credo")
    if project.uses("mix[ -]format"):  # Every new project has a .formatter.exs, so that shows nothing.
        yield offer("format", "mix format --check-formatted")
    yield offer("tests", "mix test", configured=project.own(r".*_test\.exs"))
    yield offer("build", "mix compile")
