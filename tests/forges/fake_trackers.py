"""One ticket on Jira, and one on Linear."""

import base64
import re

from tests.forges.loopback import Loopback, Reply, iso, route

SECRET = "made-up-tracker-token"


class FakeJira(Loopback):
    prefix = "/rest/api/2"

    def __init__(self):
        super().__init__()
        self.notes, self.ticket = [], f"{self.url}/browse/ENG-7"
        self.settings = {"trackers": {"jira": self.url}}
        self.environment = {"JIRA_EMAIL": "bot@example.test", "JIRA_API_TOKEN": SECRET}

    def refusal(self, request):
        wanted = "Basic " + base64.b64encode(f"bot@example.test:{SECRET}".encode()).decode()
        return (
            None if request.headers.get("authorization") == wanted else Reply({"errorMessages": ["No"]}, 401)
        )

    def say(self, user, body):
        created = iso(self.now).replace("Z", ".000+0000")
        self.notes.append(
            {"id": str(len(self.notes)), "author": {"accountId": user}, "body": body, "created": created}
        )
        return self.notes[-1]

    @route("GET", "/myself")
    def _me(self, request):
        return {"accountId": "bot"}

    @route("GET", "/issue/ENG-7")
    def _issue(self, request):
        status = {"statusCategory": {"key": "new"}}
        return {"fields": {"summary": "Greet people", "description": "Say hello.", "status": status}}

    @route("GET", "/issue/ENG-7/comment")
    def _comments(self, request):
        return {"comments": self.notes[int(request.query["startAt"]) :][:2], "total": len(self.notes)}

    @route("POST", "/issue/ENG-7/comment")
    def _post(self, request):
        return Reply(self.say("bot", request.body["body"]), 201)

    @route("PUT", r"/issue/ENG-7/comment/(\d+)")
    def _edit(self, request, index):
        self.notes[index] |= request.body
        return self.notes[index]


class FakeLinear(Loopback):
    ticket = "https://linear.app/team/issue/ENG-7/greet-people"
    state = "started"

    def __init__(self):
        super().__init__()
        self.notes = []
        self.settings, self.environment = {"trackers": {"linear": self.url}}, {"LINEAR_API_KEY": SECRET}

    def refusal(self, request):
        return (
            None
            if request.headers.get("authorization") == SECRET
            else Reply({"errors": [{"message": "No"}]}, 401)
        )

    def writes(self):
        return [it for it in self.requests if it.body["query"].startswith("mutation")]

    def say(self, user, body):
        self.later()
        own = {"id": str(len(self.notes)), "createdAt": iso(self.now), "url": f"{self.ticket}#comment"}
        self.notes.append(own | {"user": {"id": user, "name": user}, "body": self._stored(body)})
        return self.notes[-1]

    def _stored(self, body):
        return re.sub(r"(?m)^<!--.*-->$", "", body)

    @route("POST", "/graphql")
    def _graphql(self, request):
        query, given = request.body["query"], request.body["variables"]
        if "viewer" in query:
            return {"data": {"viewer": {"id": "bot", "name": "bot"}}}
        if "commentCreate" in query:
            assert given["input"]["issueId"] == "an-id"
            return {"data": {"done": {"comment": self.say("bot", given["input"]["body"])}}}
        if "commentUpdate" in query:
            self.notes[int(given["id"])]["body"] = self._stored(given["input"]["body"])
            return {"data": {"done": {"comment": self.notes[int(given["id"])]}}}
        if given["id"] != "ENG-7":
            return {"data": None, "errors": [{"message": "Entity not found"}]}
        if "comments" in query:
            start = int(given["after"] or 0)
            more = {"hasNextPage": start + 2 < len(self.notes), "endCursor": str(start + 2)}
            return {
                "data": {"issue": {"comments": {"nodes": self.notes[::-1][start:][:2], "pageInfo": more}}}
            }
        issue = {"id": "an-id", "identifier": "ENG-7", "title": "Greet people", "description": "Say hello."}
        return {"data": {"issue": issue | {"url": self.ticket, "state": {"type": self.state}}}}
