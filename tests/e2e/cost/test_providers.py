"""Limits, logins and clouds, through the real command."""

import json

import pytest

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
    scratch.init(cli="codex", review="off", **settings)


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


LOGIN = {"claudeAiOauth": {"accessToken": "made-up"}}
FREE = {"input": 0, "output": 0}


def at_home(scratch, name, content):
    path = scratch.here / "home" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def variables_of_an_agent(scratch):
    scratch.task("a", 'compgen -e >"$HERE/names"; touch a'.replace("$HERE", str(scratch.here)))
    scratch.run()
    return set((scratch.here / "names").read_text().split())


@pytest.mark.parametrize("named", [[], ["ANTHROPIC_API_KEY"]])
def test_a_subscription_is_billed_unless_the_key_is_named(scratch, named):
    scratch.init(pass_env=named)
    at_home(scratch, ".claude/.credentials.json", LOGIN)
    assert ("ANTHROPIC_API_KEY" in variables_of_an_agent(scratch)) == bool(named)


def test_a_lapsed_subscription_names_the_key_that_could_stand_in(scratch):
    scratch.init()
    at_home(scratch, ".claude/.credentials.json", LOGIN)
    scratch.task("a", "api_error 401")
    assert "to bill ANTHROPIC_API_KEY and not your subscription" in scratch.run(expect=3).report["reason"]


def test_an_agent_on_vertex_gets_that_clouds_settings_and_doctor_knows(scratch):
    scratch.init()
    vertex = {"CLOUD_ML_REGION": "europe-west1", "GOOGLE_APPLICATION_CREDENTIALS": "/keys/vertex.json"}
    scratch.env |= vertex | {"CLAUDE_CODE_USE_VERTEX": "1", "AWS_SECRET_ACCESS_KEY": "made-up"}
    del scratch.env["ANTHROPIC_API_KEY"]
    names = variables_of_an_agent(scratch)
    assert names.issuperset(vertex) and "AWS_SECRET_ACCESS_KEY" not in names
    said = scratch.cli("doctor", "--json").out
    assert "uses Google Vertex AI, with CLOUD_ML_REGION" in said and "claude auth login" not in said


@pytest.mark.parametrize("configured", ["", 'model = "gpt-5-mini"'])
def test_a_budget_counts_the_model_that_codex_picks_itself(scratch, configured):
    with_codex(scratch, budget="$0.1", max_agents=1)
    at_home(scratch, ".codex/config.toml", configured)
    scratch.task("a", "touch a")
    scratch.task("b", "touch b")
    report = scratch.run(expect=3).report
    assert "is spent" in report["reason"] and not scratch.starts("b")
    assert (report["cost_usd"] < 1) == bool(configured)


def test_codexs_own_log_lets_a_cap_stop_it_midway(scratch):
    with_codex(scratch, agent_budget="$2", max_retries=0, prices={"picked": {"input": 3, "output": 3}})
    used = {"type": "token_count", "info": {"total_token_usage": {"input_tokens": 10**6}}}
    lines = [{"type": "turn_context", "payload": {"model": "picked"}}, {"type": "event_msg", "payload": used}]
    at_home(scratch, ".codex/sessions/2027/01/02/lines", "".join(json.dumps(it) + "\n" for it in lines))
    scratch.task("a", "cd ~/.codex/sessions/2027/01/02; mv lines rollout-then-talk-$$.jsonl; sleep 600")
    done = scratch.run(expect=3)
    assert (done.task("a")["failure"], done.report["cost_usd"]) == ("runaway", 3)


def test_a_budget_that_cannot_be_counted_is_refused_and_the_advice_mends_it(scratch):
    scratch.init(cli="generic", generic={"command": f"touch a '{scratch.here}/started'"}, budget="$1")
    scratch.task("a", "")
    assert "prices: {generic: {input: 0, output: 0}}" in " ".join(scratch.run(expect=2).err.split())
    assert not (scratch.here / "started").exists()
    settings = json.loads((scratch.repo / "bernstein.yaml").read_text()) | {"prices": {"generic": FREE}}
    scratch.write({"bernstein.yaml": json.dumps(settings)})
    assert scratch.run().report["cost_usd"] == 0


def test_a_model_that_turns_out_to_have_no_price_gets_no_second_session(scratch):
    with_codex(scratch, budget="$100", max_agents=1)
    for name in "ab":
        scratch.task(
            name, f"""echo '{{"type":"turn_context","payload":{{"model":"brand-new"}}}}'; touch {name}"""
        )
    done = scratch.run(expect=3)
    assert "Give brand-new one under `prices`" in done.report["reason"]
    assert done.task("a")["status"] == "closed" and not scratch.starts("b")
