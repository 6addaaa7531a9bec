"""What an attempt is told of the attempts before it."""

from dataclasses import replace

from bernstein.core import events as ev
from bernstein.core.routing import pinned
from bernstein.core.usage import Usage
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein.runtime.prompts.compaction import EarlierAttempts, compact, tier_for
from bernstein.runtime.prompts.work import for_summary
from bernstein.runtime.session.ask_agent import ask_agent
from bernstein.runtime.session.brief import Brief
from bernstein.runtime.workspaces import acquire


async def carry(context: Context, brief: Brief, base: str) -> EarlierAttempts:
    world, settings = context.world, context.world.settings.knowledge
    screened = (
        replace(it, failure=replace(it.failure, output=world.redact(it.failure.output)))
        for it in brief.failed_attempts
    )
    whole, room = EarlierAttempts(tuple(screened)), settings.carry_tokens
    if done := brief.session.compacted:  # Before a restart. A summary is not paid for twice.
        return compact(whole, done[0], room, done[1])
    tier = tier_for(whole, room, has_model=settings.summarizer is not None)
    if tier is None:
        return whole
    fact = ev.Compacted(brief.task.id, brief.session.id, tier, whole.tokens, 0)
    if tier == "summary":
        fact = await _summarized(context, brief, base, whole, fact)
    carried = compact(whole, fact.tier, room, fact.summary)
    await context.submit(replace(fact, tokens_after=carried.tokens))
    return carried


async def _summarized(
    context: Context, brief: Brief, base: str, whole: EarlierAttempts, fact: ev.Compacted
) -> ev.Compacted:
    """If the model gives nothing, the oldest attempts are dropped instead."""
    world, name = context.world, f"{brief.session.id}.summary"
    route, usage = pinned(world.settings, world.settings.knowledge.summarizer), Usage()
    try:
        worktree = await acquire(context, name, "agent", base)
        prompt = for_summary(brief.task, whole.failed_attempts[:-1])
        answer = await ask_agent(
            world, name, route, "summarizer", worktree, prompt, run=brief.run, task=brief.task.id
        )
        usage = answer.usage
    finally:
        context.workspaces.tell_urgent(msg.Release(name))
    await world.jobs.remove(name)
    summary = "" if answer.failure else answer.text.strip()
    return replace(
        fact,
        tier="summary" if summary else "drop",
        summary=summary,
        route=route,
        model=answer.model,
        usage=usage,
    )
