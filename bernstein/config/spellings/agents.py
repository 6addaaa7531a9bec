"""The ways to say which agent does what."""

import re
import shlex
from functools import partial

from bernstein.config.reader.editing import merge, reworked, split
from bernstein.config.reader.node import Node
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.values import SWITCHES, keyword

# Where one word stands for an agent, these are CLIs and anything else is a model. A test holds the list to
# the adapters, which lie in a layer above.
AGENT_NAMES = frozenset(
    """acp acp:gemini acp:generic acp:opencode agy aichat aider amazon-q amp antigravity auggie auto
    autohand charm claude claude-code cline cn code-puppy codebuddy codebuff codex cody continue copilot
    crush cursor cursor-agent devin devin-terminal droid forge gemini gemini-cli generic github-copilot
    goose gptme grok hermes junie kilo kilocode kimi kiro letta letta-code mini mini-swe-agent mistral
    muse nanocoder ollama openai-agents openai-compatible opencode openhands pi plandex q-dev qoder qodo
    qwen qwen-code roo rovo vibe""".split()  # noqa: SIM905
)
PROVIDER_AGENTS = {"anthropic": "claude", "openai": "codex", "google": "gemini"}

_USUAL_ROLES = frozenset(
    """adversary analyst architect backend ci-fixer data devops docs frontend manager ml-engineer
    prompt-engineer qa resolver retrieval reviewer security visionary vp""".split()  # noqa: SIM905
)


def agent_choice(node: Node, report: Report) -> Node:
    """One word is an agent or a model, and `provider` stands for that provider's agent."""
    if isinstance(node.value, str):
        if node.word in SWITCHES or node.word == "none":
            raise Misread(f"{quote(node.value)} is not an agent or a model.", "Name one, or remove the key.")
        if tier := re.fullmatch(r"claude-(haiku|sonnet|opus)", node.word):
            return node.holding({"cli": node.holding("claude"), "model": node.holding(tier[1])})
        node = node.holding({"provider" if node.word in (*AGENT_NAMES, *PROVIDER_AGENTS) else "model": node})
    taken, rest = split(node, "provider")
    if provider := taken.get("provider"):
        agent = provider.holding(PROVIDER_AGENTS.get(provider.word, provider.text()))
        chosen = node.get("cli") or node.get("adapter")
        if chosen is None:
            rest = split(node, "provider", "cli")[1] | {"cli": agent}
        elif chosen.word != agent.word:
            report.warn(provider.line, "'provider' has no effect beside `cli`.", "Name it in `model`.")
    return node.holding(rest)


def roles_of(table: Node, report: Report) -> Node:
    """A map of roles, or a list or map of named agents, as a map from role to agent."""
    if isinstance(table.value, dict) and not any(map(table.get, ("adapter", "role", "cli", "name"))):
        agents = [(name, node) for name, node in table.value.items() if not node.empty]
    else:
        agents = [("", node) for node in table.items()]
    roles = table.holding({})
    for name, node in agents:
        roles = merge(roles, reworked(partial(_by_role, name, table), node, report), report)
    return roles


def _by_role(name: str, table: Node, agent: Node, report: Report) -> Node:
    if not name and not isinstance(agent.value, dict):
        raise Misread("This does not say which role gets which agent.", "Write it like `backend: claude`.")
    taken, rest = split(agent_choice(agent, report), "name", "role")
    name = keyword(taken["name"].text() if "name" in taken else name)
    roles = [keyword(role.text()) for role in taken["role"].items()] if "role" in taken else []
    if roles and name in AGENT_NAMES and not any(map(agent.get, ("cli", "adapter", "provider"))):
        rest["cli"] = agent.holding(name)
    if not (roles or name):
        raise Misread("This agent has no role.", "Add one, such as `role: backend`.")
    if not roles and table.key.lower() == "agents" and name not in _USUAL_ROLES:
        cause = f"This agent has no `role`, so it gets only the tasks whose role is {quote(name)}."
        report.warn(agent.line, cause, "Add one.")
    return agent.holding({role: agent.holding(rest) for role in roles or [name]})


def review(node: Node, report: Report) -> Node:
    """A switch is short for `mode`, and one reviewer or a list of them for `reviewers`. An empty list is off."""
    if node.word in ("auto", "always"):
        return node.holding({"mode": node})
    if SWITCHES.get(node.word):
        return node.holding({"reviewers": node.holding([node.holding({})])})
    if node.word in SWITCHES or node.word == "none" or node.value == []:
        return node.holding({"mode": node.holding("off")})
    if not isinstance(node.value, dict):
        return node.holding({"reviewers": node})
    reviewer, rest = split(node, "cli", "adapter", "provider", "model", "effort", "base_url", "api_key_env")
    shortened = node.holding({"reviewers": node.holding([node.holding(reviewer)])} if reviewer else {})
    if "reviewers" in rest and rest["reviewers"].value == [] and not reviewer and "mode" not in rest:
        rest["mode"] = node.holding("off")
    return merge(node.holding(rest), shortened, report)


def command(node: Node, report: Report) -> Node:
    """A command, or its words, is short for `command`."""
    if not isinstance(node.value, dict):
        node = node.holding({"command": node})
    taken, rest = split(node, "command")
    if (words := taken.get("command")) and isinstance(words.value, list):
        joined = shlex.join(word.text() for word in words.value if word.value is not None)
        return node.holding(rest | {"command": words.holding(joined)})
    return node
