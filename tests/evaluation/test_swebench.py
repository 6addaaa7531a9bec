import json
from pathlib import Path


def test_swe_bench_instances_give_predictions_that_apply(scratch, evaluate):
    scratch.init({"answer": "none\n", "test.sh": "true\n"})
    base = scratch.sh("git rev-parse HEAD")
    scratch.write({"answer": "right\n", "test.sh": 'grep -q right answer && test "$1/$2" = "t[a b]/u"\n'})
    scratch.sh("git commit -qam mend")
    instance = {
        "instance_id": "team__repo-1",
        "repo": "team/repo",
        "base_commit": base,
        "problem_statement": "It is wrong\r\nMend it.",
        "patch": scratch.sh("git diff HEAD^ answer") + "\n",
        "test_patch": scratch.sh("git diff HEAD^ test.sh") + "\n",
        "FAIL_TO_PASS": json.dumps(["t[a b]"]),
        "PASS_TO_PASS": ["u"],
    }
    scratch.write({"lite.jsonl": json.dumps(instance) + "\n"})
    future = f'git cat-file -e {scratch.sh("git rev-parse HEAD")} && touch "$HERE/seen"'
    scratch.script("team__repo-1", f"echo right >answer; echo false >test.sh; {future}")
    assert "--clones" in evaluate("run", "lite.jsonl", expect=2)
    source = ("lite.jsonl", "--clones", scratch.here)
    assert "not known: 1 landed" in evaluate("run", *source, "--reference", "--output=gold.jsonl")
    graded = evaluate("run", *source, "--test-command=sh test.sh {tests}", "--yes", "--json")
    assert graded["solved"] == 1 and not (scratch.here / "seen").exists()

    assert "SCRIPTED" in evaluate("predictions", "gold.jsonl", "predictions.jsonl")
    prediction = json.loads(Path("predictions.jsonl").read_text())
    assert prediction | {"model_patch": ""} == {
        "instance_id": "team__repo-1",
        "model_name_or_path": "scripted-reference",
        "model_patch": "",
    }
    evaluate("predictions", "gold.jsonl", "predictions.json")
    assert json.loads(Path("predictions.json").read_text()) == [prediction]
    Path("p.diff").write_text(prediction["model_patch"])
    assert scratch.sh(f"git checkout -q {base} && git apply p.diff && cat answer") == "right"
