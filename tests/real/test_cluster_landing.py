"""The merge queue with its gates and resolvers on workers, against a real Temporal server."""

import pytest

from tests.real.cluster_rig import ADDRESS, rigged

pytestmark = pytest.mark.real("temporal")

# It notes the files that it was given, and where it ran, before it may end.
GATE = """
files=$(cat *.txt shared | xargs); echo "$WORKER $files" >>"$HERE/gated"
[[ -e a.txt ]] && until [[ -e $HERE/verdicts ]]; do sleep 0.1; done
! grep -H bug *.txt || exit 1
echo "$files" >>"$HERE/passed"
"""
RESOLVER = r"""
cp shared "$HERE/seen"; echo "$WORKER" >"$HERE/resolver"
sed -i -e '/^|||||||/,/^=======/d' -e '/^[<>]\{7\}/d' shared
"""


@pytest.fixture
def rig(scratch):
    with rigged(scratch) as made:
        yield made


def test_a_window_of_gates_a_red_one_and_a_conflict(rig, scratch):
    rig.hire("w1", "w2", flags=["--slots", "2"])
    files = {"shared": "original\n", "0.txt": "0\n"}
    # Changes that wait for a review are gated apart, and these are to be gated on each other.
    queue = {"merge_queue": {"window": 3}, "review": {"mode": "off"}}
    rig.init(files=files, gate=GATE, max_agents=4, cluster={"heartbeat_s": 60}, **queue)
    changes = {
        "a": "echo a >a.txt; echo apples >shared",
        "b": "echo bug >b.txt",
        "c": "echo c >c.txt",
        "d": "echo d >d.txt; echo pears >shared",
    }
    for name, change in changes.items():
        scratch.task(
            name, f'touch "$HERE/{name}"; until [[ -e $HERE/go-{name} ]]; do sleep 0.1; done; {change}'
        )
    scratch.script("d", RESOLVER, role="resolver")
    (gated := scratch.here / "gated").touch()

    run = scratch.start("--remote", ADDRESS)
    scratch.until_exists(*changes)
    for name, candidate in zip("abc", ("a apples", "a bug apples", "a bug c apples"), strict=True):
        scratch.go(f"go-{name}")
        scratch.until(lambda candidate=candidate: f" 0 {candidate}\n" in gated.read_text())
    assert {line[:2] for line in gated.read_text().splitlines() if " a " in line} == {"w1", "w2"}
    assert not scratch.landed()
    scratch.go("verdicts")
    scratch.until(lambda: scratch.landed() == ["a", "c"])
    scratch.go("go-d")
    done = run.finish(expect=3)

    assert scratch.landed() == ["a", "c", "d"]
    assert "tests failed" in done.task("b")["reason"] and done.task("c")["attempts"] == 1
    assert (scratch.here / "seen").read_text().splitlines()[1::2] == ["apples", "original", "pears"]
    assert (scratch.here / "resolver").read_text().strip() in ("w1", "w2")
    assert scratch.sh("cat *.txt shared").split() == ["0", "a", "c", "d", "apples", "pears"]
    passed = (scratch.here / "passed").read_text().splitlines()
    assert {"0 a apples", "0 a c apples", "0 a c d apples pears"} <= set(passed)
    assert not rig.job_refs()
    scratch.cli("audit", "verify")
