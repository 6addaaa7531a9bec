"""Limits, logins and clouds, through the real command."""

import json

# Speaks `codex exec --json`, and runs a task's script as the scripted Claude Code does.
FAKE_CODEX = r"""#!/bin/bash
HERE=$(cd "$(dirname "$0")/.." && pwd)
echo "$$ $BERNSTEIN_ROLE $*" >>"$HERE/starts/$BERNSTEIN_TASK_ID"
START=$(($(wc -l <"$HERE/starts/$BERNSTEIN_TASK_ID")))
cat >/dev/null
refuse() { echo '{"type":"turn.failed","error":{"message":"'"$1"'"}}'; exit 1; }
echo '{"type":"thread.started","thread_id":"talk-'$$'"}'
source "$HERE/scripts/$BERNSTEIN_TASK_ID"
echo '{"type":"turn.completed","usage":{"input_tokens":1000000,"output_tokens":0}}'
"""


def with_codex(scratch, **settings):
    (scratch.here / "bin/codex").write_text(FAKE_CODEX)
    (scratch.here / "bin/codex").chmod(0o755)
    scratch.init(cli="codex", **settings)


def test_a_weekly_limit_on_one_model_leaves_the_work_to_the_others(scratch):
    scratch.init(max_agents=1, max_retries=0)
    limit = json.dumps({"status": "rejected", "resetsAt": 4e9, "rateLimitType": "seven_day_opus"})
    refusal = f"""emit '"type":"rate_limit_event","rate_limit_info":{limit}'; api_error 429"""
    for name in "ab":
        scratch.task(name, f"[[ $* != *opus* ]] || {{ {refusal}; }}; touch {name}", complexity="high")
    scratch.run()
    assert ["opus" in it.arguments for name in "ab" for it in scratch.starts(name)] == [True, False, False]


def test_codex_at_capacity_hands_over_to_the_next_candidate_at_no_cost(scratch):
    with_codex(scratch, max_retries=0, routing={"candidates": [{"model": "small"}, {"model": "large"}]})
    scratch.task("a", "[[ $* != *large* ]] || refuse 'Selected model is at capacity.'; touch a")
    assert scratch.run().task("a")["attempts"] == 1
    assert len(scratch.starts("a")) == 2


def test_codex_is_not_asked_again_before_the_day_that_it_names(scratch):
    with_codex(scratch)
    scratch.task("a", "refuse 'You hit your usage limit. Try again at Jan 2nd, 2099 3:45 PM.'")
    assert "longer than timeouts.provider" in scratch.run(expect=3).report["reason"]
    assert len(scratch.starts("a")) == 1
