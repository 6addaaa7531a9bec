import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bernstein.adapters.registry import ALIASES, Registry
from bernstein.config import compat, model
from bernstein.config.fields import Model
from bernstein.config.load import LOCATIONS, load_config, settings_reader
from bernstein.config.model import Settings
from bernstein.config.reader.models import ModelReader
from bernstein.config.reader.parse import parse
from bernstein.config.reader.problems import Problems
from bernstein.config.reader.schema import json_schema
from bernstein.errors import InputError

QA = {"roles": {"qa": {"cli": "codex", "model": "m"}}}


def gates(**fields):
    return {"quality_gates": fields}


SPELLINGS = [
    ("", {}),
    ("version: 1\ncli: Claude\nteam: auto\nbudget: 0\nmodel:", {"cli": "claude"}),
    ("budget: none\nmax_cost_per_agent: $0\nauto_merge: yes\nmerge_strategy: direct", {}),
    ("timeouts: {small: 5m, adaptive: off}", {"timeouts": {"small": 300, "adaptive": False}}),
    (
        "max_workers: 2\ndefault_model: m\ndefault_effort: MAX",
        {"max_agents": 2, "model": "m", "effort": "max"},
    ),
    ("cost: {budget_limit: 15 USD}\norchestration: {max_agents: 2}", {"budget": 15, "max_agents": 2}),
    ("bernstein:\n  cost.budget_limit: 3\n  quality: {gates: [test]}", {"budget": 3} | gates(tests=True)),
    ("role_model_policy: {QA: {provider: openai, model: m}}", QA),
    ("role_config: {qa: {cli: codex}}\nrouting: {qa: m}", QA),
    ("agents: [{name: tester, adapter: codex, role: qa, model: m}]", QA),
    ("agents: {tester: {adapter: codex, role: qa, model: m}}", QA),
    ("agents: {name: codex, role: qa, model: m}", QA),
    ("routing: {qa: claude-sonnet}", {"roles": {"qa": {"cli": "claude", "model": "sonnet"}}}),
    ("model_fallback: {fallback_chain: [opus, codex]}", {"fallback": [{"model": "opus"}, {"cli": "codex"}]}),
    (
        "judge_model: m\njudge_provider: anthropic",
        {"review": {"reviewers": [{"cli": "claude", "model": "m"}], "signals_only": True}},
    ),
    ("internal_llm_provider: gemini\ninternal_llm_model: m", {"planner": {"cli": "gemini", "model": "m"}}),
    ("review: {cli: codex}", {"review": {"reviewers": [{"cli": "codex"}]}}),
    ("review: yes", {"review": {"reviewers": [{}]}}),
    ("review: off", {"review": {"mode": "off"}}),
    ("generic: my agent", {"generic": {"command": "my agent"}}),
    ("generic: [my agent, --go]", {"generic": {"command": "'my agent' --go"}}),
    (
        "hooks: {task.failed: [a, {command: b, timeout: 1m}]}",
        {
            "hooks": [
                {"on": ["task.failed"], "command": "a"},
                {"on": ["task.failed"], "command": "b", "timeout_s": 60},
            ]
        },
    ),
    ("hooks: {on: run.*, command: a}", {"hooks": [{"on": ["run.*"], "command": "a"}]}),
    ("quality_gates: off", gates(enabled=False)),
    ("quality_gates: {test_command: true}", gates(test_command="true")),
    ("quality_gates: {lint: ruff check .}", gates(lint=True, lint_command="ruff check .")),
    ("quality: {gates: {tests: {command: make}}}", gates(tests=True, test_command="make")),
    (
        "gates: {pipeline: [{name: a, command_override: b}], dead_code_check: on, dead_code_command: c}",
        gates(pipeline=[{"name": "a", "command": "b"}, {"name": "dead_code", "command": "c"}]),
    ),
    ("quality_gates: {complexity_check: off, complexity_check_command: c}", {}),
    (
        "model_policy: {denied_providers: 'OpenAI, google'}",
        {"model_policy": {"denied_providers": ["openai", "google"]}},
    ),
    ("model_policy: {allowed_providers: []}", {"model_policy": {"allowed_providers": []}}),
    ("sandbox: {enabled: no, runtime: docker, image: x}", {}),
    (
        "mcp_servers: {a: {command: u, env: {Key: no}}}",
        {"mcp_servers": {"a": {"command": "u", "env": {"Key": "no"}}}},
    ),
]


@pytest.mark.parametrize(("text", "canonical"), SPELLINGS)
def test_spellings(load, text, canonical):
    config = load(text)
    assert (config.settings, config.warnings) == (Settings(**canonical), ())
    assert load(config.settings.model_dump_json()).settings == config.settings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("owner: me", "'owner' is unknown"),
        ("tuning: {a: {b: 1, c: 2}}", "'tuning' has no effect"),
        ("config_version: 3", "no effect"),
        ("internal_llm_provider: openrouter_free", "`planner`"),
        ("mcp_allowlist: []\nmcp_servers: {a: {url: u}}", "not used"),
    ],
)
def test_a_key_without_effect_gets_one_warning(load, text, expected):
    config = load(text)
    (warning,) = config.warnings
    assert warning.startswith("bernstein.yaml:1: ") and expected in warning
    assert config.settings == Settings()


@pytest.mark.parametrize(
    "text",
    [
        "cost: {weekly_limit: 5}",
        "network: none",
        "sovereign: true",
        "mcp: {signing_mode: strict}",
        "roles: {qa: {escalation_budget_usd: 1}}",
        "sandbox: {network: abacus}",
        "budget: 5\ncost: {budget_limit: 6}",
        "budget: 1,50",
        "version: 2",
        "worktree_setup: {copy_files: ../.env}",
        "quality_gates: {lint: ture}",
        "quality_gates: {pipeline: [{tests: true}]}",
        "hooks: [{on: run.*}]",
        "- a list",
    ],
)
def test_what_cannot_be_honoured_is_an_error(load, text):
    with pytest.raises(InputError) as caught:
        load(text)
    (problem,) = caught.value.problems
    assert problem.file == "bernstein.yaml" and problem.line and problem.fix


def test_all_problems_come_at_once(load):
    with pytest.raises(InputError) as caught:
        load("agents: 4\nmax_agents: 0\neffort: hihg\ntimeouts:\n  idle: soon\nsovereign: yes")
    assert [problem.line for problem in caught.value.problems] == [1, 2, 3, 5, 6]


def test_sources_use_the_models_names(load):
    config = load(
        "cost:\r\n  budget_limit: 5\r\nrole_config:\r\n  QA:\r\n    adapter: codex", encoding="utf-16"
    )
    assert config.sources == {"budget": "bernstein.yaml:2", "roles.qa.cli": "bernstein.yaml:5"}


def test_the_first_location_wins_and_says_so(load, tmp_path):
    assert load_config(tmp_path).path is None
    for hidden, name in enumerate(reversed(LOCATIONS)):
        config = load(f"goal: {name}", name)
        assert (config.settings.goal, config.path, len(config.warnings)) == (name, tmp_path / name, hidden)


def test_a_broken_link_is_not_a_missing_file(tmp_path):
    (tmp_path / "bernstein.yaml").symlink_to("gone")
    with pytest.raises(InputError, match="cannot be read"):
        load_config(tmp_path)


def test_every_field_has_a_reader_and_no_other_spelling_hides_one():
    fields, schema = model.top_level_fields(), json_schema("Settings", settings_reader())
    assert json.loads(json.dumps(schema))["properties"].keys() >= fields.keys()
    assert fields.keys() & {*compat.MOVES, *compat.ROLE_TABLES, *compat.SECTIONS} == {"roles", "routing"}
    sections = [it.model for it in settings_reader().readers.values() if it.model]
    sections += [settings_reader(), *(ModelReader(*it) for it in compat.SYNTAXES.items())]
    assert [key for it in sections for key in it.syntax.unsupported if key in it.fields] == []


def test_upgrade_gives_our_keys_and_leaves_its_input_alone():
    problems = Problems("f")
    document = parse("bernstein: {cost: {budget_limit: $5}, role_config: {QA: codex}, team: auto}", problems)
    before = document.plain()

    assert compat.upgrade(document, problems).plain() == {"budget": "$5", "roles": {"qa": {"cli": "codex"}}}
    assert (document.plain(), problems.errors) == (before, [])


def test_no_agents_name_is_taken_for_a_model(load):
    names = sorted({*Registry(Settings()).names(), *ALIASES} - {"openai"})  # That is a provider, too.
    fallback = load(json.dumps({"fallback": names})).settings.fallback
    assert [(choice.cli, choice.model) for choice in fallback] == [(name, None) for name in names]


SECTIONS = [value for value in vars(model).values() if isinstance(value, type) and issubclass(value, Model)]
FIELDS = sorted({name for section in SECTIONS for name in section.model_fields})
KEYS = st.sampled_from([*FIELDS, "provider", "role", "gates", "dead_code_command", "", "a.b"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(["", "none", "codex", "a b", "lint"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=15)  # Each is tried under every key.
@given(JUNK)
def test_any_value_under_any_key_loads_or_gives_an_input_error(tmp_path_factory, junk):
    root = tmp_path_factory.getbasetemp() / "junk-config"
    root.mkdir(exist_ok=True)
    for key in sorted({*model.top_level_fields(), *compat.MOVES, *compat.ROLE_TABLES, *compat.SECTIONS}):
        (root / "bernstein.yaml").write_text(json.dumps({key: junk}))
        with contextlib.suppress(InputError):
            read = load_config(root).settings
            assert Settings.model_validate_json(read.model_dump_json()) == read


def test_curly_quotes_are_explained(load):
    (quoted,) = load("model: “opus”\n").warnings
    assert quoted.startswith("bernstein.yaml:1") and quoted.endswith("Use straight quotes.")


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("budgett: $1", "Did you mean 'budget'?"),
        ("sandbx: docker", "Did you mean 'sandbox'?"),
        ("budget_hard: 5", "Did you mean 'hard_budget'?"),
        ("cost: {bugdet: 5}", "Did you mean 'cost.budget'?"),
        ("complaince: regulated", "Did you mean 'compliance'?"),
        ("quality_gates: {protected_path: [db/]}", "Did you mean 'protected_paths'?"),
        ("quality_gates: {pipeline: [{name: a, comand: make}]}", "Did you mean 'command'?"),
        ("roles: {qa: {modle: opus}}", "Did you mean 'model'?"),
        ("routing: {mdoe: static}", "Did you mean 'mode'?"),
        ("quality_gates:\ntest_command: make test", "Indent it under `quality_gates`."),
        ("quality_gates: {budget: 5}", "reads like a restriction"),
        ("require_approval: true", "reads like a restriction"),
        ("quality_gates: {dead_code_check: true}", "dead_code_check_command"),
        ("quality_gates: {intent_verification: true}", "Set `review`"),
        ("tls: {certfile: a.pem}", "--tls-cert"),
        ("tuning: {cost: {scope_budget_usd: 1}}", "cannot be honoured"),
    ],
)
def test_a_key_that_was_meant_to_hold_stops_the_run(load, text, fix):
    with pytest.raises(InputError) as raised:
        load(text)
    assert fix in str(raised.value)


def test_a_restriction_in_a_file_that_is_not_read_stops_the_run(load):
    load("budget: 5", "bernstein.yml")
    with pytest.raises(InputError, match=r"bernstein.yml: .* Its `budget` would not hold"):
        load("cli: claude")


def test_a_price_ceiling_of_zero_holds_and_a_budget_of_zero_is_none(load):
    read = load("budget: 0\nmodel_policy: {max_input_usd: 0, max_output_usd: none}\n").settings
    assert (read.budget, read.model_policy.max_input_usd, read.model_policy.max_output_usd) == (None, 0, None)


def test_an_endpoint_needs_its_scheme(load):
    with pytest.raises(InputError, match=r"bernstein.yaml:2.*base_url.*http://"):
        load("roles:\n  backend: {cli: openai, base_url: 'localhost:8000/v1'}\n")


def test_variables_for_a_remote_mcp_server_are_said_to_have_no_effect(load):
    [warning] = load("mcp_servers:\n  docs:\n    url: https://example.com\n    env: {KEY: x}\n").warnings
    assert warning.startswith("bernstein.yaml:4") and "'env' has no effect" in warning
