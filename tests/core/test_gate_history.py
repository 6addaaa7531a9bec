from bernstein.core.gate_history import CpuUse, GateHistory
from bernstein.core.verdicts import GateResult, GateStatus


def window_for(*uses, cores=8):
    history = GateHistory()
    for use in uses:
        needed = use.cores_needed(cores)
        history.note_crowded("tests") if needed is None else None
        history.add(GateResult("tests", GateStatus.PASSED, seconds=use.seconds, cores=needed))
    return history.window(["tests"], cores)


def test_the_window_is_as_many_runs_as_the_cores_can_bear():
    assert [window_for(CpuUse(cpu, 10)) for cpu in (0.1, 10, 40, 76)] == [16, 8, 2, 1]


def test_a_quick_gate_does_not_widen_the_window_before_the_slow_one_is_measured():
    history = GateHistory()
    history.add(GateResult("lint", GateStatus.PASSED, cores=0))
    assert (history.window(["lint", "tests"], 2), history.window(["lint"], 2)) == (2, 4)


def test_a_suite_that_filled_the_machine_beside_itself_is_next_measured_alone():
    crowded = CpuUse(10, 10, others=7)
    assert window_for(crowded) == 1
    assert window_for(crowded, CpuUse(10, 10), crowded) == 8
    assert window_for(crowded, CpuUse(80, 10)) == 1


def test_a_gate_that_often_fails_goes_before_a_quicker_one_that_never_does():
    history = GateHistory()
    for status in [GateStatus.PASSED, GateStatus.FAILED] * 5:
        history.add(GateResult("types", status, seconds=20))
        history.add(GateResult("lint", GateStatus.PASSED, seconds=10))
        history.add(GateResult("tests", GateStatus.PASSED, seconds=200))
    assert sorted(history.gates, key=history.seconds_to_find_a_failure) == ["types", "lint", "tests"]
