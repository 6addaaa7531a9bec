from bernstein.extras.measure.evaluation.suites import load_suite


def test_a_dead_letter_becomes_a_case(scratch, evaluate):
    scratch.init(gate="true", max_retries=0)
    signals = [{"type": "file_contains", "path": "answer", "contains": "it's right"}]
    scratch.task("hard", "echo wrong >answer", description="Zoë's\n  task\n", completion_signals=signals)
    scratch.run(expect=3)
    start = scratch.sh("git rev-parse HEAD")
    scratch.write({"answer": "it's right\n", "proof.sh": "test -s answer\n\n"})
    scratch.sh("git add -A && git commit -qm mend")
    suite = scratch.here / "suite.yaml"
    suite.write_text("# Ours.\ncases:\n- {id: old, title: Old, test_command: 'true'}")

    evaluate("add-case", "hard", suite, "--fixed-in=HEAD", "--hidden=proof.sh")
    case = load_suite(str(suite)).cases[1]
    assert (case.commit, case.hidden, case.signals[0].value) == (
        start,
        {"proof.sh": "test -s answer\n\n"},
        "answer",
    )
    assert suite.read_text().startswith("# Ours.")
    said = evaluate("check", suite, expect=3)
    assert "hard: ok" in said and "old: the hidden tests pass before any change" in said
    assert "already" in evaluate("add-case", "hard", suite, expect=2)
    assert "no dead letter" in evaluate("add-case", "easy", suite, expect=2)
