"""What the clients of trackers have in common."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from bernstein.errors import InputError
from bernstein.extras.forges.clients.http import Api
from bernstein.extras.forges.clients.sites import front_page
from bernstein.forges.contract import Access, ForgeError


def named_site(access: Access, tracker: str) -> str | None:
    given = access.addresses.get(tracker)
    return front_page(given, f"forge.trackers.{tracker}") if given else None


def not_named(tracker: str, site: str, variable: str = "") -> InputError:
    return InputError(
        f"{tracker}'s token is sent only to the site that you name, and {site} is not named. "
        f"Set forge.trackers.{tracker.lower()} in bernstein.yaml{variable and f', or {variable},'} to its address."
    )


def token_api(
    access: Access, name: str, base: str, variable: str, *, header: str = "Authorization", prefix: str = ""
) -> Api:
    token, advice = (
        access.environment.get(variable, "").strip(),
        f"Set {variable} to a key for that workspace.",
    )

    async def headers() -> dict[str, str]:
        if not token:
            raise ForgeError(f"{name} needs a key. {advice}")
        return {header: prefix + token}

    return Api(access.web, name, base, headers, advice)


def plain(markdown: str) -> str:
    """For a tracker that does not read Markdown. What breaks up mentions and addresses stays."""
    return re.sub(r"\\([^\w\s]|_)", r"\1", markdown)


def conditions(query: str, *known: str) -> dict[str, set[str]]:
    """For a list whose filters have no address. One that was mistyped would take every ticket."""
    wanted: dict[str, set[str]] = {}
    for name, value in parse_qsl(query, keep_blank_values=True):
        if name not in known:
            raise InputError(f"This list cannot be filtered by {name!r}. Use {' or '.join(known)}.")
        wanted.setdefault(name, set()).add(value.casefold())
    return wanted


def fits(wanted: Mapping[str, set[str]], has: Mapping[str, Any]) -> bool:
    """Whether a ticket meets `conditions`. `has` lists its tags or the like, each with a `name`."""
    return all(names & {it["name"].casefold() for it in has[kind]} for kind, names in wanted.items())
