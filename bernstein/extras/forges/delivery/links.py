"""Links between the pull requests of one run in several repositories."""

from collections.abc import Sequence

from bernstein.extras.forges.clients.forge import Pull
from bernstein.extras.forges.delivery.markup import inert
from bernstein.extras.forges.delivery.pulls import our_marker
from bernstein.extras.forges.delivery.session import ForgeSession

_HEADING = "\n\n### In other repositories\n\n"
_ADVICE = (
    "This is one part of a change. Each part is merged on its own, so merge what the others depend on first."
)


async def link_pulls(pulls: Sequence[tuple[str, ForgeSession, Pull]]) -> None:
    """Each comes with its repository's name. A body that has its links already is left alone."""
    for name, session, known in pulls:
        links = [f"- {inert(other)}: {it.url}" for other, _, it in pulls if other != name]
        forge = (await session.upstream()).forge
        for pull in await forge.pulls_from(known.head) if links else ():  # Its body may have been rewritten.
            if (
                pull.number == known.number
                and pull.state == "open"
                and (marker := await our_marker(forge, pull))
            ):
                text = pull.body.replace("\r\n", "\n").rstrip().rpartition("\n")[0].rstrip()
                if not text.endswith(section := "\n".join([_HEADING + _ADVICE, "", *links])):
                    await forge.describe(pull, f"{text.partition(_HEADING)[0]}{section}\n\n{marker}")
                    await session.record("updated", pull.url, str(marker))
