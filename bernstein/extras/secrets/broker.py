"""A session's secrets, from before its agent starts until it has ended."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bernstein.core.events import AgentEnded, Record
from bernstein.core.values import PromptInput
from bernstein.errors import BernsteinError
from bernstein.extension import AgentSetup, PromptSection
from bernstein.extras.secrets import output_filter
from bernstein.extras.secrets.leases import Leases
from bernstein.extras.secrets.mask import SHORTEST, Fingerprint, Mask, spellings
from bernstein.extras.secrets.names import NAME
from bernstein.extras.secrets.settings import Grant
from bernstein.plan.model import UNTRUSTED
from bernstein.process.jobs import JobSpec
from bernstein.process.note import JobNote
from bernstein.redaction import MASK, Redactor
from bernstein.runtime.ports import World
from bernstein.runtime.session.launch import AgentSpec
from bernstein.runtime.session.prompt import SessionInput
from bernstein.text import duration

if TYPE_CHECKING:
    from bernstein.extension import Observe

LONGEST = 30_000


@dataclass(frozen=True)
class _Kept:
    fingerprints: Sequence[Sequence[Any]] = ()


class _WithSecrets(AgentSetup):
    def __init__(self, variables: Mapping[str, str], masked: Sequence[str], seconds: float) -> None:
        self.variables, self._masked, self._seconds = variables, masked, seconds

    def job(self, spec: JobSpec) -> JobSpec:
        kept = _Kept([list(Fingerprint.of(it)) for it in spellings(self._masked)])
        return replace(
            spec,
            deadline=min(spec.deadline, self._seconds),  # No agent outlives its secret.
            argv=(sys.executable, "-P", "-m", output_filter.__name__, *spec.argv),
            environment={**spec.environment, output_filter.VARIABLE: json.dumps(self._masked)},
            note=spec.note.with_part(NAME, kept),
        )


def prompt_sections(world: World, session: SessionInput) -> list[PromptSection]:
    """The inputs are how the journal comes to have the secrets' names."""
    grants = world.settings.secrets.granted(session.task.id, session.role)
    names = ", ".join(f"`{name}`" for grant in grants.values() for name in grant.variables)
    text = (
        f"These environment variables hold credentials that last only for this session: {names}. Use them by name. "
        f"Never print their values or write them to a file: they are replaced with {MASK}. The gates do not have them."
    )
    inputs = [
        PromptInput("secret", f"{name}: {', '.join(it.variables)}", "operator") for name, it in grants.items()
    ]
    return [PromptSection("Secrets", text, inputs)] if grants else []


async def issue(world: World, session: str, agent: AgentSpec, note: JobNote) -> AgentSetup | None:
    """Raises unless the agent gets all that it is granted."""
    settings, task = world.settings.secrets, agent.variables.get("BERNSTEIN_TASK_ID", "")
    if agent.read_only or not (grants := settings.granted(task, agent.role)):
        return None
    leases = Leases(world.repository.root, world.environment)
    seconds = shortest = world.settings.agent_deadline(agent.timeout)
    untrusted = next((it for it in note.inputs if it.trust in UNTRUSTED), None)
    variables: dict[str, str] = {}
    masked: list[str] = []
    for name, grant in grants.items():
        try:
            if untrusted and not grant.untrusted:
                raise BernsteinError(
                    f"its prompt holds {untrusted.trust} text ({untrusted.kind} {untrusted.name}), which could ask "
                    f"for the secret. To allow that, set secrets.grants.{name}.untrusted."
                )
            if twice := variables.keys() & grant.variables.keys():
                raise BernsteinError(f"another of its secrets also sets {min(twice)}.")
            fields, lasts = await leases.take(name, grant, settings.vault, task, session, seconds)
            if lasts < agent.timeout:
                raise BernsteinError(
                    f"it would expire in {duration(lasts)}, and the agent may work for {duration(agent.timeout)}. "
                    "Renew your Vault token, raise the maximum TTL in Vault, or lower `timeouts`."
                )
            variables |= _variables(grant, fields)
            shortest = min(shortest, lasts)
        except BernsteinError as error:
            raise BernsteinError(f"it did not get the secret `{name}`: {error}".removesuffix(".")) from None
        masked += [variables[it] for it in grant.variables if it not in grant.unmasked]
    _use_mask(world, session, Mask(spellings(masked)))
    return _WithSecrets(variables, masked, shortest)


def _variables(grant: Grant, fields: Mapping[str, Any]) -> dict[str, str]:
    variables = {}
    for name, field in grant.variables.items():
        if (given := fields.get(field)) in (None, ""):
            raise BernsteinError(f"its field `{field}` is missing or empty. It has: {', '.join(fields)}.")
        variables[name] = value = given if isinstance(given, str) else json.dumps(given)
        if "\0" in value or len(value) > LONGEST:
            raise BernsteinError(f"its field `{field}` is too long for a variable, or holds a NUL.")
        if len(value.strip()) < SHORTEST and name not in grant.unmasked:
            raise BernsteinError(
                f"{name} has under {SHORTEST} characters, too few to mask. If it is no secret, list it in `unmasked`."
            )
    return variables


def mask_of(world: World, session: str, note: JobNote) -> Mask:
    """From now on, `world.redact` applies it too."""
    masks: dict[str, Mask] = world.cache.setdefault(NAME, {})
    if session not in masks:
        _use_mask(
            world, session, Mask(unknown=(Fingerprint(*it) for it in note.part(NAME, _Kept).fingerprints))
        )
    return masks[session]


def _use_mask(world: World, session: str, mask: Mask) -> None:
    assert isinstance(world.redact, Redactor)
    world.cache.setdefault(NAME, {})[session], world.redact.masks[session] = mask, mask.text


def revoker(world: World) -> "Observe":
    async def observe(record: Record) -> None:
        if isinstance(ended := record.event, AgentEnded):
            if world.cache.get(NAME, {}).pop(ended.session, None) and isinstance(world.redact, Redactor):
                del world.redact.masks[ended.session]
            # What fails here is tried again, and reported, at the run's end.
            await Leases(world.repository.root, world.environment).revoke(lambda it: it == ended.session)

    return observe
