"""Our requests, and the fakes' answers, against the published schemas. Gitea's is in test_forge_gitea.py."""

import json
from dataclasses import replace

import pytest
import trio
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.delivery.conftest import cli, forge  # noqa: F401
from tests.delivery.journey import propose_and_update, travel
from tests.forges.fake_trackers import FakeGitHubProject, FakeJira, FakeLinear
from tests.forges.test_clients import pem_of
from tests.forges.test_trackers import use_every_request
from tests.real.schemas import TOOLS, OpenApi, check_graphql, schema_from_typescript

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def validators(monkeypatch):
    for name in ("jsonschema", "graphql"):
        monkeypatch.syspath_prepend(TOOLS / name / "library")


def installed(name):
    (path,) = (TOOLS / name / "bin").iterdir()
    return path.read_text()


@pytest.mark.real("github-schema", "github-graphql", "jsonschema", "graphql")
def test_github(scratch, forge, cli):
    import graphql

    forge.protected, forge.bypass = "bernstein/", "always"
    travel(scratch, forge, cli)
    forge.refusal, forge.as_app = lambda request: None, True
    key = pem_of(rsa.generate_private_key(65537, 2048))
    scratch.env |= {"GITHUB_APP_ID": "1", "GITHUB_APP_PRIVATE_KEY": key}
    propose_and_update(scratch, forge, cli)
    pull = forge.pulls()[-1]
    forge.set_status(forge.tip(pull.head), "cancelled")
    for forge.is_fine_grained in (False, True):
        cli("autofix", str(pull.number), "--once", expect=3)

    rest, used = OpenApi(json.loads(installed("github-schema"))), set()
    queries = [it for it in forge.requests if it.path == "/api/graphql"]
    for request in (it for it in forge.requests if it.path != "/api/graphql"):
        path = request.path.removeprefix("/api/v3")
        used.add(rest.check_request(request, path))
        if request.reply.status != 403:  # The schema leaves out refusals that any request may meet.
            rest.check_answer(request, path)
    assert len(used) == 25, sorted(used)
    assert len({it.body["query"] for it in queries}) == 1
    # GitHub's file repeats a few fields, which graphql-core would refuse.
    check_graphql(graphql.build_schema(installed("github-graphql"), assume_valid=True), queries[0])


@pytest.mark.real("github-graphql", "graphql")
def test_github_projects():
    import graphql

    with FakeGitHubProject() as tracker:
        trio.run(use_every_request, tracker)

    schema = graphql.build_schema(installed("github-graphql"), assume_valid=True)
    queries = [it for it in tracker.requests if it.path == "/api/graphql"]
    for request in queries:
        check_graphql(schema, request)
    assert len({it.body["query"] for it in queries}) == 2


@pytest.mark.real("jira-schema", "jsonschema")
def test_jira():
    with FakeJira() as tracker:
        tracker.is_cloud = False  # This copy is older than Cloud's search.
        trio.run(use_every_request, tracker)

    # Only version 3 comes in a package. Version 2 has the same operations, with a string for rich text.
    rest, used = OpenApi(json.loads(installed("jira-schema"))), set()
    for request in (it for it in tracker.requests if it.reply.status != 404):
        path = request.path.replace("/rest/api/2/", "/rest/api/3/")
        used.add(rest.check_request(request, path))
        rest.check_answer(request, path)
    assert used == {
        "getCurrentUser",
        "getIssue",
        "getComments",
        "addComment",
        "updateComment",
        "searchForIssuesUsingJql",
    }
    request = next(it for it in tracker.requests if it.method == "PUT")
    path = request.path.replace("/rest/api/2/", "/rest/api/3/")
    with pytest.raises(AssertionError, match="takes no"):
        rest.check_request(replace(request, query={"startsAt": "0"}), path)
    with pytest.raises(AssertionError, match="has no"):
        rest.check_request(replace(request, body={"text": ""}), path)


@pytest.mark.real("linear-types", "graphql")
def test_linear():
    requests = []
    for listing in ("view/all-0a1b2c3d4e5f", "project/app-0a1b2c3d4e5f/issues", "team/ENG/backlog"):
        with FakeLinear() as tracker:
            trio.run(use_every_request, tracker, f"https://linear.app/team/{listing}")
        requests += tracker.requests

    schema = schema_from_typescript(installed("linear-types"))
    for request in requests:
        check_graphql(schema, request)
    assert len({it.body["query"] for it in requests}) == 9
    request = next(it for it in requests if "commentUpdate" in it.body["query"])
    for right, wrong in (("createdAt", "created"), ("$id: String!", "$id: ID!"), ('"body"', '"text"')):
        body = json.loads(json.dumps(request.body).replace(right, wrong))
        with pytest.raises(AssertionError, match="GraphQLError"):
            check_graphql(schema, replace(request, body=body))
