"""What the journey through a fake forge does not meet."""

import base64
import json
import time

import httpx
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from bernstein.errors import InputError
from bernstein.extras.forges.clients.http import Web
from bernstein.extras.forges.clients.registry import open_forge
from bernstein.extras.forges.clients.sites import Site
from tests.forges.fake_github import FakeGitHub
from tests.forges.fake_gitlab import FakeGitLab

pytestmark = pytest.mark.trio


def client_of(fake, client, environment=None):
    fake.tip = lambda branch: "c0ffee"
    return open_forge(
        Web(client), Site(fake.kind, fake.url, fake.repository), environment or fake.environment
    )


def pem_of(key):
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


async def test_an_app_signs_in_for_one_repository_and_renews_its_token():
    key = rsa.generate_private_key(65537, 2048)
    with FakeGitHub("") as fake:
        fake.as_app, fake.refusal, fake.token_expires = True, lambda request: None, "2000-01-01T00:00:00Z"
        async with httpx.AsyncClient() as client:
            forge = client_of(fake, client, {"GITHUB_APP_ID": "42", "GITHUB_APP_PRIVATE_KEY": pem_of(key)})
            expired = await forge.git_login()
            fake.token_expires = FakeGitHub.token_expires
            assert expired != await forge.git_login() == await forge.git_login()
            assert (await forge.me()).id == (
                await forge.issue(fake.open_issue("", "")[0]).post("Hi")
            ).author.id
            with pytest.raises(InputError, match="RSA key"):
                await client_of(fake, client, {"GITHUB_APP_ID": "42", "GITHUB_APP_PRIVATE_KEY": "no"}).me()

    signed, _, signature = fake.requests[0].headers["authorization"].split()[1].rpartition(".")
    key.public_key().verify(
        base64.urlsafe_b64decode(signature + "=="), signed.encode(), padding.PKCS1v15(), hashes.SHA256()
    )
    claim = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
    assert claim["iss"] == "42" and claim["iat"] < time.time() and claim["exp"] - claim["iat"] <= 600
    assert fake.requests[1].body == {"repositories": ["app"]}


async def test_forks_and_unsent_reviews_are_left_out_on_github():
    with FakeGitHub("") as fake:
        async with httpx.AsyncClient() as client:
            forge = client_of(fake, client)
            for is_fork in (True, True, True, False):
                fake.add(title="", body="", head="work", base="main", fork=is_fork)
            for state in ("PENDING", "APPROVED", "CHANGES_REQUESTED"):
                review = fake.note(4, "maintainer", state, "review", state=state).id
                fake.note(4, "maintainer", f"{state} line", "line", path="a", review=review)

            (pull,) = await forge.pulls_from("work")
            said = {comment.body for comment in await forge.review_comments(pull)}

            assert said == {"APPROVED line", "CHANGES_REQUESTED", "CHANGES_REQUESTED line"}
            assert await forge.pull(1) is None
            with pytest.raises(InputError, match="is a pull request"):
                await forge.issue(4).ticket()


async def test_a_merged_results_pipeline_counts_only_for_the_commit_that_it_merged():
    with FakeGitLab("") as fake:
        async with httpx.AsyncClient() as client:
            forge = client_of(fake, client)
            pull = await forge.pull(fake.add(title="", body="", head="work", base="main").number)
            fake.set_status("beef", "failure")

            fake.merged_result = "beef", ["ba5e", "c0ffee"]
            assert [check.state for check in await forge.checks(pull)] == ["failed", "passed"]
            fake.merged_result = "beef", ["ba5e", "01d"]
            assert await forge.checks(pull) == []


async def test_a_job_of_an_earlier_pipeline_does_not_count_on_gitlab():
    with FakeGitLab("") as fake:
        async with httpx.AsyncClient() as client:
            forge = client_of(fake, client)
            pull = await forge.pull(fake.add(title="", body="", head="work", base="main").number)
            fake.set_status("c0ffee", "success")

            assert [check.state for check in await forge.checks(pull)] == ["passed", "passed"]
