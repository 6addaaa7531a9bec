"""Replays a project's merged commits, and hollowed copies of them, through `bernstein run`.

    python -m benches.replay --commits 30 --results results.jsonl REPOSITORY...

The projects' own tests and install scripts run on this machine. Results are added to the file as they come, so
the same command goes on after an interruption, and with no repository it only prints the table.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benches.rig import COMMAND

# Kept apart from the product's own idea of a test file, which is part of what is measured.
CODE = r"\.(?:py|[cm]?[jt]sx?|go|rs|rb)$"
TESTS = r"(?:^|/)(?:tests?|__tests__|spec|testdata)/|(?:^|/)test[^/]*$|[._](?:test|spec)\.\w+$"
WHOLE, TESTS_ONLY, CODE_ONLY = "whole", "tests only", "code only"


@dataclass
class Result:
    project: str
    commit: str
    copy: str
    outcome: str = "refused"
    """`landed`, `refused`, or `unusable` where the parent's own suite cannot be run or is red."""
    reason: str = ""
    touches_tests: bool = False
    held: bool = False
    """It landed only after its findings were accepted."""
    proven: bool = False
    findings: list[dict] = field(default_factory=list)
    gates: dict[str, str] = field(default_factory=dict)


class Clone:
    def __init__(self, source: Path, folder: Path, settings: dict) -> None:
        self.name = source.name if source.name != "repo" else source.parent.name
        self.folder, self.repo, self.settings = folder, folder / "repo", settings
        subprocess.run(["git", "clone", "-q", source.resolve(), self.repo], check=True)
        self.tip, self.runs = self.git("rev-parse", "HEAD").strip(), 0
        self.git("config", "user.name", "Replay")
        self.git("config", "user.email", "replay@example.test")
        (self.repo / ".git/info/exclude").write_text("/bernstein.yaml\n")

    def git(self, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=self.repo).decode(errors="surrogateescape")

    def changed(self, commit: str) -> list[str]:
        return self.git("diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit).split("\0")[:-1]

    def commits(self, count: int) -> Iterator[str]:
        """The latest on the main line that change code or tests. A merge counts as one, with all that it brings."""
        for commit in self.git("rev-list", "--first-parent", "--min-parents=1", self.tip).split():
            if count and any(re.search(CODE, path) for path in self.changed(commit)):
                count -= 1
                yield commit

    def write_patch(self, commit: str, copy: str) -> None:
        self.git("checkout", "-qf", "--detach", commit)
        changed = self.changed(commit)
        undone = [it for it in changed if copy != WHOLE and bool(re.search(TESTS, it)) == (copy == CODE_ONLY)]
        if undone:
            self.git("--literal-pathspecs", "restore", f"--source={commit}^", "-SW", "--", *undone)
        touched = [self.repo / it for it in undone if copy == TESTS_ONLY and re.search(CODE, it)]
        for path in filter(Path.is_file, touched):  # A change of tests alone would be too easy to tell.
            with path.open("a") as file:
                file.write("# TODO\n" if path.suffix in (".py", ".rb") else "// TODO\n")
        patch = self.git("diff", "--binary", "--no-renames", f"{commit}^")
        (self.folder / "patch").write_text(patch, errors="surrogateescape")

    def run(self, commit: str, accepted: Sequence[str]) -> tuple[dict, dict]:
        """The task's report, and what the gates said. The agent applies the patch, and cannot review."""
        self.runs += 1
        self.git("checkout", "-qf", "-B", "replay", f"{commit}^")
        gates = {
            "lint": False,
            "type_check": False,
            "timeout_s": 300,
            **self.settings.get("quality_gates", {}),
        }
        settings = self.settings | {
            "cli": "generic",
            "generic": {"command": f"git apply --index --whitespace=nowarn '{self.folder}/patch'"},
            "max_retries": 0,
            "timeouts": {"approval": 0.1},
            "quality_gates": gates | {"allow": [{"fingerprint": it} for it in accepted]},
        }
        (self.repo / "bernstein.yaml").write_text(json.dumps(settings))
        plan = self.folder / "plan.json"
        plan.write_text(json.dumps({"name": "replay", "steps": [{"id": f"t{self.runs}", "title": "Replay"}]}))
        journal = self.repo / ".sdd/audit.log"
        start = journal.stat().st_size if journal.exists() else 0
        environment = {**os.environ, "XDG_STATE_HOME": str(self.folder / "state")}
        argv = [COMMAND, "run", plan, "--non-interactive", "--json"]
        done = subprocess.run(argv, cwd=self.repo, env=environment, capture_output=True, text=True)
        if done.returncode not in (0, 3):
            return {"status": "unusable", "reason": done.stderr[-300:]}, {}
        records = [json.loads(line) for line in journal.read_bytes()[start:].splitlines()]
        judged = [it for it in records if it["type"] in ("change.verified", "change.rejected")]
        report = json.loads(done.stdout[done.stdout.index("{") :])["tasks"][0]
        return report, judged[-1]["data"] if judged else {}

    def replay(self, commit: str, copy: str) -> Result:
        result = Result(self.name, commit[:10], copy)
        result.touches_tests = any(re.search(TESTS, path) for path in self.changed(commit))
        self.write_patch(commit, copy)
        while True:
            report, judged = self.run(commit, [it["fingerprint"] for it in result.findings])
            gates = judged.get("gates", [])
            found = [it for part in (*gates, judged.get("failure", {})) for it in part.get("findings", ())]
            result.findings = list({it["fingerprint"]: it for it in result.findings + found}.values())
            result.reason = report["reason"] or ""
            result.gates = {it["gate"]: f"{it['status']}: {it.get('summary')}" for it in gates}
            needs = {it.get("needs", "user") for it in found}
            statuses = {gate["status"] for gate in gates if gate["gate"].startswith("tests")}
            if report["status"] == "closed" and statuses:
                result.outcome, result.proven = "landed", "tests" in report["proof"]
            elif report["status"] == "closed" or not gates or statuses & {"already_red", "could_not_run"}:
                result.outcome = "unusable"
            elif needs and "user" not in needs and "failed" not in statuses:
                result.held = True
                continue  # As if a reviewer had accepted them.
            return result

    def can_be_hollowed(self, commit: str) -> bool:
        """Whether it changes both tests and other code."""
        return len({bool(re.search(TESTS, it)) for it in self.changed(commit) if re.search(CODE, it)}) == 2


def _rows(heading: Sequence[str], counts: dict[str, Counter[str]]) -> Iterator[str]:
    yield "| " + " | ".join(heading) + " |"
    yield "|---" * len(heading) + "|"
    for name, count in counts.items():
        yield "| " + " | ".join([name, *(str(count[column]) for column in heading[1:])]) + " |"


def tables(results: Sequence[Result]) -> Iterator[str]:
    merged: dict[str, Counter[str]] = {}
    hollowed: dict[str, Counter[str]] = {}
    for it in results:
        if it.outcome == "unusable":
            facts = {"Left out": True}
        elif it.copy == WHOLE:
            facts = {
                "Commits": True,
                "Refused": it.outcome == "refused",
                "With findings": it.outcome == "landed" and it.findings,
                "Held if no reviewer": it.outcome == "landed" and it.held,
                "Touch tests": it.touches_tests,
                "Proven": it.proven,
            }
        else:
            stopped = "Refused" if it.outcome == "refused" else "Held" if it.held else None
            facts = {"Copies": True, stopped or ("Landed, proven" if it.proven else "Landed, unproven"): True}
        table, name = (merged, it.project) if it.copy == WHOLE else (hollowed, it.copy)
        table.setdefault(name, Counter()).update(fact for fact, holds in facts.items() if holds)
    merged["All"] = sum(merged.values(), Counter())
    columns = ("Refused", "With findings", "Held if no reviewer", "Touch tests", "Proven", "Left out")
    yield from _rows(("Project", "Commits", *columns), merged)
    yield ""
    yield from _rows(
        ("Copy", "Copies", "Refused", "Held", "Landed, unproven", "Landed, proven", "Left out"), hollowed
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repositories", nargs="*", type=Path)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--commits", type=int, default=30, help="from each repository")
    parser.add_argument("--hollow", type=int, default=5, help="how many of those to hollow, in both ways")
    parser.add_argument("--settings", type=json.loads, default={}, help="more of bernstein.yaml, as JSON")
    options = parser.parse_args()
    lines = options.results.read_text().splitlines() if options.results.exists() else []
    results = {(it.project, it.commit, it.copy): it for it in (Result(**json.loads(line)) for line in lines)}

    def result_of(clone: Clone, commit: str, copy: str) -> Result:
        if (key := (clone.name, commit[:10], copy)) not in results:
            results[key] = result = clone.replay(commit, copy)
            print(*key, result.outcome, "proven" * result.proven, result.reason[:150], flush=True)
            with options.results.open("a") as file:
                print(json.dumps(asdict(result)), file=file)
        return results[key]

    for source in options.repositories:
        with tempfile.TemporaryDirectory(prefix="bernstein-replay-") as name:
            clone, to_hollow = Clone(source, Path(name).resolve(), options.settings), options.hollow
            for commit in list(clone.commits(options.commits)):
                if (
                    result_of(clone, commit, WHOLE).outcome == "landed"
                    and to_hollow
                    and clone.can_be_hollowed(commit)
                ):
                    to_hollow -= 1
                    result_of(clone, commit, TESTS_ONLY)
                    result_of(clone, commit, CODE_ONLY)
    print("\n".join(tables(list(results.values()))))


if __name__ == "__main__":
    main()
