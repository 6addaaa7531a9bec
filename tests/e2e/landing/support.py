"""Gates that record what they see, and agents that finish when the test says so."""

# $tree names the checkout by its .txt files: "ab" holds a.txt and b.txt, and "-" holds none.
WATCHFUL = r"""
tree=$(shopt -s nullglob; set -- *.txt; printf %s "${@%.txt}"); tree=${tree:--}
echo "$tree" >>"$HERE/gated"
touch "$HERE/gating-$tree"
wait_for() { for _ in {1..1200}; do [[ -e $HERE/$1 ]] && return; sleep 0.05; done; exit 99; }
"""
NO_BAD_FILE = "! grep -s bad -- *.txt"
KEEP_BOTH_SIDES = r"sed -i.old -e '/^|||||||/,/^=======/d' -e '/^[<>]\{7\}/d' shared && rm shared.old"


def adds(name, text="good"):
    return f"echo {text} >{name}.txt"


def hold(scratch, name, body=None, **fields):
    """A task whose agent waits for `release`."""
    scratch.task(name, f'touch "$HERE/started-{name}"; wait_for go-{name}; {body or adds(name)}', **fields)


def release(scratch, *names, until="done"):
    """Once all these agents have started, lets each finish in turn."""
    scratch.until_exists(*(f"started-{name}" for name in names))
    for name in names:
        scratch.go(f"go-{name}")
        scratch.until(lambda name=name: scratch.reached(name, until))


def gated(scratch):
    """Without the target's own check, which may or may not have begun before the first change landed."""
    return [tree for tree in (scratch.here / "gated").read_text().split() if tree != "-"]


def verdicts(scratch, name, kind="change.verified"):
    """What each gate said about the task, the last time."""
    last = [record["data"] for record in scratch.records(kind) if record["data"]["task"] == name][-1]
    return {result["gate"]: result for result in last["gates"]}


def roles(scratch, name):
    return [start.role for start in scratch.starts(name)]


def statuses(done):
    return {task["id"]: task["status"] for task in done.report["tasks"]}


def warnings(scratch):
    return "\n".join(record["data"]["message"] for record in scratch.records("run.warning"))
