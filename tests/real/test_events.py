"""Each adapter alone against its real agent: what it reports must be what happened."""

from dataclasses import replace

from bernstein.adapters.contract import Result, ToolCall, Trouble
from bernstein.core.agent_reports import AgentErrorKind
from tests.real.lab import for_agents
from tests.real.mock_model.script import Run, Say, Write
from tests.real.recording import record
from tests.real.scripts import ANSWER, MAIN, OTHERS, RUNNERS, change

REPORT_NO_TOKENS = ("continue", "crush")
REPORT_NO_CACHE = ("aider", "acp:gemini")
REPORT_LAST_REQUEST_ONLY = ("acp:opencode",)


@for_agents(*MAIN, *OTHERS, *RUNNERS)
def test_a_good_turn_gives_the_answer_and_the_tokens_that_were_charged(lab, agent):
    steps, files = change(agent)
    filler = "Read this line too, café.\n" * 12_000  # 300 KB: too long for an argument
    session = lab.drive(agent, f"{filler}{lab.model.script(*steps)}")

    assert isinstance(session.outcome, Result)
    assert session.outcome.text.startswith(ANSWER)
    assert not session.all(Trouble)
    assert {(lab.worktree / name).read_text() for name in files} == {"hello\n"}
    if agent in REPORT_NO_CACHE:
        assert session.usage.tokens == lab.model.charged.tokens
    elif agent not in (*REPORT_NO_TOKENS, *REPORT_LAST_REQUEST_ONLY):
        assert replace(session.usage, cost_usd=None) == lab.model.charged
    if agent not in (*REPORT_NO_TOKENS, "mini-swe-agent"):
        assert len(session.all(ToolCall)) >= len(files)
    record(session, agent, "success")


@for_agents(*MAIN, *(name for name in OTHERS if name != "crush"), *RUNNERS)
def test_a_rejected_key_is_a_login_problem(lab, agent):
    lab.model.fail_with = 401
    session = lab.drive(agent, "Say hello.")
    assert session.outcome.kind == AgentErrorKind.LOGIN
    record(session, agent, "login")


@for_agents("claude", "codex", "gemini", "aider")
def test_no_key_at_all_is_a_login_problem(lab, agent):
    lab.set_up(agent)
    lab.environment |= {name: "" for name in lab.environment if name.endswith("_KEY")}
    session = lab.drive(agent, "Say hello.", model=None, base_url=None)
    assert session.outcome.kind == AgentErrorKind.LOGIN


@for_agents(*MAIN, "openai-agents", "openai")
def test_a_429_is_a_limit(lab, agent):
    lab.model.fail_with = 429
    if agent == "qwen":  # it says nothing while it retries, so spare it that
        lab.write(lab.home / ".qwen/settings.json", {"model": {"generationConfig": {"maxRetries": 0}}})
    session = lab.drive(agent, "Say hello.", stop_when=lambda session: session.all(Trouble))
    assert session.outcome.kind == AgentErrorKind.LIMIT
    record(session, agent, "limit")


@for_agents("claude", "codex", "gemini", "aider", "opencode", "qwen", "openai")
def test_a_missing_model_is_told_apart(lab, agent):
    lab.model.fail_with = 404
    session = lab.drive(agent, "Say hello.")
    assert session.outcome.kind == AgentErrorKind.UNKNOWN_MODEL
    record(session, agent, "unknown_model")


@for_agents("claude", "codex", "openai")
def test_a_full_context_is_told_apart(lab, agent):
    lab.model.fail_with = 400
    session = lab.drive(agent, "Say hello.")
    assert session.outcome.kind == AgentErrorKind.CONTEXT_FULL
    record(session, agent, "context_full")


TOUCH = Run("touch denied.txt")
GEMINI_RULE = (
    '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 900\n'
)
DENIALS = {  # a file under the lab's root, its content, the step that it forbids, the setting to be named
    "claude": (
        "home/.claude/settings.json",
        {"permissions": {"deny": ["Bash(touch *)"]}},
        TOUCH,
        "permissions",
    ),
    "codex": ("unused", "", Write("../denied.txt", "x"), "sandbox_workspace_write"),
    "gemini": ("home/.gemini/policies/mine.toml", GEMINI_RULE, TOUCH, "policies"),
    "aider": ("work tree/.gitignore", "denied.txt\n", Write("denied.txt", "x"), ".gitignore"),
    "opencode": ("home/.config/opencode/opencode.json", {"permission": {"bash": "ask"}}, TOUCH, "permission"),
    "qwen": ("home/.qwen/settings.json", {"permissions": {"deny": ["Bash(touch *)"]}}, TOUCH, "permissions"),
}


@for_agents(*MAIN)
def test_a_denied_tool_is_reported_with_the_setting_to_change(lab, agent):
    path, content, step, setting = DENIALS[agent]
    lab.write(lab.root / path, content)
    session = lab.drive(agent, lab.model.script(step, Say(ANSWER)))

    assert not list(lab.root.rglob("denied.txt"))
    [trouble] = session.all(Trouble)
    assert trouble.kind == AgentErrorKind.PERMISSION_DENIED
    assert setting in trouble.message
    assert isinstance(session.outcome, Result)
    record(session, agent, "permission_denied")


@for_agents(*MAIN, *OTHERS, *RUNNERS)
def test_a_terminated_agent_gives_no_result(lab, agent):
    lab.model.hangs_on = "Say hello."
    session = lab.drive(agent, "Say hello.", stop_when=lambda _: lab.model.heard("Say hello."))
    assert lab.model.heard("Say hello.")
    assert not session.all(Result)
    if agent in ("cline", "continue", "droid"):  # these exit 0 all the same
        record(session, agent, "terminated")
