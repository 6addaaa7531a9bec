"""Retries and rate limits, in virtual time."""

import httpx
import pytest
import trio

from bernstein.extras.forges.clients.http import LOG_BYTES, Api, Web
from bernstein.forges.contract import ForgeError

DATE, NOW = "Tue, 14 Nov 2023 22:13:20 GMT", 1_700_000_000


def api_that_answers(*answers):
    left, asked = list(answers), []

    def answer(request):
        asked.append(request)
        given = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(given, Exception):
            raise given
        return httpx.Response(given[0], headers={"date": DATE} | given[1], content=given[2])

    async def authorize():
        return {"Authorization": "Bearer the-token"}

    web = Web(httpx.AsyncClient(transport=httpx.MockTransport(answer)), tokens={"the-token"})
    return Api(web, "Forge", "https://forge.test", authorize, "Set TOKEN."), asked


FINE = (200, {}, b"[1]")


@pytest.mark.trio
@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        ((429, {"retry-after": "17"}, b""), 17),
        ((429, {"retry-after": "Tue, 14 Nov 2023 22:13:50 GMT"}, b""), 30),
        ((403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(NOW + 200)}, b""), 200),
        ((403, {}, b'{"message": "You have exceeded a secondary rate limit"}'), 60),
        ((429, {"ratelimit-remaining": "0", "ratelimit-reset": str(NOW + 9)}, b""), 9),
        (
            (
                400,
                {"x-ratelimit-requests-remaining": "0", "x-ratelimit-requests-reset": f"{NOW + 5}000"},
                b"RATELIMITED",
            ),
            5,
        ),
        ((429, {"retry-after": "soon"}, b""), 60),
        (httpx.ConnectError("refused"), 1),
    ],
)
async def test_what_was_refused_is_sent_again_when_the_service_says(answer, seconds, autojump_clock):
    api, asked = api_that_answers(answer, FINE)

    assert await api.write("POST", "/things", {}, list) == [1]
    assert (len(asked), trio.current_time()) == (2, seconds)


@pytest.mark.trio
@pytest.mark.parametrize("answer", [(502, {}, b"<html>"), httpx.ReadTimeout("")])
async def test_a_read_is_repeated_but_a_post_that_may_have_arrived_is_not(answer, autojump_clock):
    api, asked = api_that_answers(answer)

    with pytest.raises(ForgeError, match="may have taken effect") as raised:
        await api.write("POST", "/things", {}, list)
    assert len(asked) == 1 and raised.value.transient
    with pytest.raises(ForgeError):
        await api.get("/things", list)
    assert (len(asked), trio.current_time()) == (5, 7)


@pytest.mark.trio
@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((429, {"retry-after": "3600"}, b""), "Try again in 60 minutes"),
        (
            (401, {}, b'{"message": "the-token is wrong"}'),
            r"401 to GET /things: \[REDACTED\] is wrong. Set TOKEN",
        ),
        ((400, {}, b'{"message": {"title": ["is too long"]}}'), "title is too long"),
        ((200, {}, b"<html>Sign in"), "is not one that Forge gives"),
        ((200, {}, b"null"), "is not one that Forge gives"),
    ],
)
async def test_an_error_says_what_to_do_at_once(answer, said, autojump_clock):
    api, _ = api_that_answers(answer)

    with pytest.raises(ForgeError, match=said):
        await api.get("/things", list)
    assert trio.current_time() == 0


@pytest.mark.trio
async def test_pages_go_by_a_total_where_there_is_no_link_and_end_if_the_page_is_ignored():
    total = {"x-total-count": "5"}
    api, asked = api_that_answers((200, total, b"[1, 2]"), (200, total, b"[3]"))

    assert await api.pages("/things", lambda it: it if it != 2 else None) == [1, 3]
    assert [it.url.params.get("page") for it in asked] == [None, "2", "3"]


@pytest.mark.trio
async def test_a_log_is_followed_elsewhere_without_the_token_and_only_its_end_is_kept():
    api, asked = api_that_answers(
        (302, {"location": "https://storage.test/log"}, b""), (200, {}, b"x" * 10**6 + b"end")
    )

    log = await api.tail("/log")

    assert len(log) == LOG_BYTES and log.endswith("end")
    assert ["authorization" in it.headers for it in asked] == [True, False]
    assert await api_that_answers((410, {}, b""))[0].tail("/log") == ""
