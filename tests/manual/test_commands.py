"""The `bernstein` commands in the manual's shell examples succeed, in order, in a project that has had a run."""

import re
import shlex
from pathlib import Path

import pytest

from tests.manual.pages import PAGES, examples

# What these need is not in a scratch project. `tests/cli/test_suggested_commands.py` parses them.
NOT_RUN = {
    "connect": "a keychain",
    "from-ticket": "a tracker",
    "worker|run .*--remote": "a Temporal server",
    "chat": "a chat service",
    "serve": "its default port",
    "preview": "a dev server",
    "live": "a terminal",
    "demo|run .*--detach": "nothing, but they are slow, and other tests run them",
    "autofix|run .*--merge pr": "a forge",
    "audit restart": "a damaged journal",
    "knowledge (publish|lookup)": "an agent's session",
    r"eval (?!run golden --reference)": "a model, or outcomes and cases of the reader's own",
}
# Added to a command that would otherwise take minutes.
SHORTER = {"bench": ("--repeats", "1", "--scale", "0.001"), "eval": ("--case", "slugify")}


def commands(page):
    lines = (line for text in examples(page, "sh") for line in text.splitlines())
    given = (line.removeprefix("bernstein ") for line in lines if line.startswith("bernstein "))
    return [line for line in given if not any(re.match(pattern, line) for pattern in NOT_RUN)]


def leave_failed_tasks(scratch):
    for name in ("migrate", "export"):
        scratch.task(name, "true", max_retries=0)
    scratch.run(expect=3)
    Path(scratch.cli("task", "checkout", "migrate").out.strip(), "migration").touch()


# These share one project, which takes longer to make than most of their commands take to run.
SHARING = ["README.md", *(it for it in PAGES if it.startswith("docs/guides/") and "morning" not in it)]
SHARING += ["docs/concepts/proof.md", *(f"docs/reference/{it}.md" for it in ("config", "cost", "running"))]
SHARING += ["docs/reference/from-the-original.md"]
GROUPS = {"together": SHARING} | {page: [page] for page in PAGES if commands(page) and page not in SHARING}


@pytest.mark.parametrize("page", GROUPS)
def test_the_commands_succeed(page, scratch):
    scratch.init()
    scratch.task("api", "touch api")
    scratch.task("login", "touch login", story="US1")
    scratch.script("plan", "finish 'steps: [{id: flag, title: Add the flag}]'")
    scratch.script("flag", "echo $START >flag")
    scratch.script("login-follow-up", "touch lock")
    run = scratch.run().report["run_id"]
    if page == "docs/guides/morning.md":
        leave_failed_tasks(scratch)
    (scratch.repo / "plan.yaml").write_text(scratch.plan_file.read_text())
    (scratch.repo / "TODO.md").write_text("- [ ] Flag\n")
    (scratch.repo / "signer.pub").write_text(scratch.cli("audit", "key").out)

    placeholders = {"TASK": "api", "[RUN]": "latest"}
    for line in dict.fromkeys(
        line.partition("  #")[0].strip() for it in GROUPS[page] for line in commands(it)
    ):
        words = shlex.split(re.sub(r" > \S+", "", line).replace("/RUN", f"/{run}"), comments=True)
        done = scratch.cli(*(placeholders.get(word, word) for word in words), *SHORTER.get(words[0], ()))
        if lesson := re.match(r"Added lesson (\w+)", done.out):
            placeholders["ID"] = lesson[1]
