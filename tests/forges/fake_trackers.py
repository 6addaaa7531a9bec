"""As much of each tracker as we use. tests/real holds them to the vendors' schemas and clients."""

# ruff: noqa: RUF012

import base64
import re
from types import SimpleNamespace
from urllib.parse import quote, urlencode
from uuid import UUID

from tests.forges.fake_github import FakeGitHub
from tests.forges.loopback import Loopback, Reply, iso, route

SECRET = "made-up-tracker-token"


class Board(Loopback):
    """Numbered tickets, of which `listing` matches those that are `wanted`. It starts with number 7."""

    text = "body"
    login = "authorization", SECRET
    limit = Reply({"message": "Slow down"}, 429, {"Retry-After": "1"})

    def __init__(self):
        super().__init__()
        self.tickets, self.notes, self._on, self.trouble = {}, [], [], []
        self.settings = {"trackers": {type(self).__name__.removeprefix("Fake").lower(): self.url}}
        self.file(7, "Greet people", "Say hello.")
        self.ticket = self.address(7)

    def file(self, number, title, body="", *, blocked_by=(), done=False, wanted=True):
        self.tickets[number] = SimpleNamespace(
            title=title, body=body, blocked_by=blocked_by, done=done, wanted=wanted
        )

    def matching(self):
        return [number for number, it in self.tickets.items() if it.wanted]

    def say(self, user, body, on=7):
        self.later()
        self.notes.append(self.note(len(self.notes), user, body))
        self._on.append(on)
        return self.notes[-1]

    def notes_on(self, number):
        return [note for note, on in zip(self.notes, self._on, strict=True) if on == number]

    def said_on(self, number):
        return [it[self.text] for it in self.notes_on(number)]

    def refusal(self, request):
        if self.trouble:
            return self.trouble.pop(0)
        return None if request.headers.get(self.login[0]) == self.login[1] else Reply({"message": "No"}, 401)

    def cut(self, items, start):
        """A page, and where the next begins."""
        end = int(start or 0) + self.page_size
        return items[int(start or 0) : end], str(end) if end < len(items) else None

    def connection(self, items, after):
        page, more = self.cut(items, after)
        return {"nodes": page, "pageInfo": {"hasNextPage": bool(more), "endCursor": more}}


class FakeJira(Board):
    prefix = "/rest/api/2"
    environment = {"JIRA_EMAIL": "bot@example.test", "JIRA_API_TOKEN": SECRET}
    login = "authorization", "Basic " + base64.b64encode(f"bot@example.test:{SECRET}".encode()).decode()
    is_cloud = True

    @property
    def listing(self):
        return f"{self.url}/issues/?jql=labels = agent"

    def address(self, number):
        return f"{self.url}/browse/ENG-{number}"

    def note(self, index, user, body):
        created = iso(self.now).replace("Z", ".000+0000")
        return {"id": str(index), "author": {"accountId": user}, "body": body, "created": created}

    def _brief(self, number):
        status = {"statusCategory": {"key": "done" if self.tickets[number].done else "new"}}
        return {"key": f"ENG-{number}", "fields": {"status": status}}

    @route("GET", "/myself")
    def _me(self, request):
        return {"accountId": "bot"}

    @route("GET", "/search(/jql|)")
    def _search(self, request, is_new):
        assert request.query["jql"] == "labels = agent"
        if bool(is_new) != self.is_cloud:
            return Reply({"errorMessages": ["No"]}, 404)
        start = request.query.get("nextPageToken" if is_new else "startAt", 0)
        page, more = self.cut(found := list(map(self._brief, self.matching())), start)
        place = {"nextPageToken": more} if is_new else {"startAt": int(start), "total": len(found)}
        return {"issues": page} | place

    @route("GET", r"/issue/ENG-(\d+)")
    def _issue(self, request, number):
        it, kind = self.tickets[number], {"type": {"name": "Blocks"}}
        links = [kind | {"inwardIssue": self._brief(other)} for other in it.blocked_by]
        links += [
            kind | {"outwardIssue": self._brief(n)} for n, t in self.tickets.items() if number in t.blocked_by
        ]
        own = {"summary": it.title, "description": it.body, "issuelinks": links}
        return {"fields": self._brief(number)["fields"] | own}

    @route("GET", r"/issue/ENG-(\d+)/comment")
    def _comments(self, request, number):
        notes = self.notes_on(number)
        return {"comments": self.cut(notes, request.query["startAt"])[0], "total": len(notes)}

    @route("POST", r"/issue/ENG-(\d+)/comment")
    def _post(self, request, number):
        return Reply(self.say("bot", request.body["body"], number), 201)

    @route("PUT", r"/issue/ENG-\d+/comment/(\d+)")
    def _edit(self, request, index):
        self.notes[index] |= request.body
        return self.notes[index]


class FakeLinear(Board):
    environment = {"LINEAR_API_KEY": SECRET}
    listing = "https://linear.app/team/view/for-agents-0a1b2c3d4e5f"
    limit = Reply({"errors": [{"extensions": {"code": "RATELIMITED"}}]}, 400, {"Retry-After": "1"})
    state = "started"

    def address(self, number):
        return f"https://linear.app/team/issue/ENG-{number}/greet-people"

    def writes(self):
        return [it for it in self.requests if it.body["query"].startswith("mutation")]

    def note(self, index, user, body):
        own = {"id": str(index), "createdAt": iso(self.now), "url": f"{self.ticket}#comment"}
        return own | {"user": {"id": user, "name": user}, "body": self._stored(body)}

    def _stored(self, body):
        return re.sub(r"(?m)^<!--.*-->$", "", body)

    def _brief(self, number):
        state = "completed" if self.tickets[number].done else self.state
        return {"url": self.address(number), "state": {"type": state}}

    @route("POST", "/graphql")
    def _graphql(self, request):
        query, given = request.body["query"], request.body["variables"]
        if "viewer" in query:
            return {"data": {"viewer": {"id": "bot", "name": "bot"}}}
        if "commentCreate" in query:
            number = int(given["input"]["issueId"].removeprefix("id-"))
            return {"data": {"done": {"comment": self.say("bot", given["input"]["body"], number)}}}
        if "commentUpdate" in query:
            self.notes[int(given["id"])]["body"] = self._stored(given["input"]["body"])
            return {"data": {"done": {"comment": self.notes[int(given["id"])]}}}
        if "list:" in query:
            assert given["id"] in ("0a1b2c3d4e5f", "ENG")
            found = [{"identifier": f"ENG-{it}"} for it in self.matching() if not self.tickets[it].done]
            return {"data": {"list": {"issues": self.connection(found, given.get("after"))}}}
        if not (it := self.tickets.get(number := int(given["id"].removeprefix("ENG-")))):
            return {"data": None, "errors": [{"message": "Entity not found"}]}
        if "comments" in query:
            issue = {"comments": self.connection(self.notes_on(number)[::-1], given.get("after"))}
        elif "inverseRelations" in query:
            links = [("related", number), *(("blocks", other) for other in it.blocked_by)]
            nodes = [{"type": kind, "issue": self._brief(other)} for kind, other in links]
            issue = {"inverseRelations": self.connection(nodes, given.get("after"))}
        else:
            issue = {
                "id": f"id-{number}",
                "identifier": given["id"],
                "title": it.title,
                "description": it.body,
            }
            issue |= self._brief(number)
        return {"data": {"issue": issue}}


class FakeAsana(Board):
    prefix, text = "/api/1.0", "text"
    environment, login = {"ASANA_ACCESS_TOKEN": SECRET}, ("authorization", f"Bearer {SECRET}")
    listing = "https://app.asana.com/1/5/project/40/list/41?tag=agent&section=Ready"

    def address(self, number):
        return f"https://app.asana.com/1/5/project/40/task/{number}"

    def note(self, index, user, body):
        own = {"gid": str(index), "type": "comment", "created_at": iso(self.now)}
        return own | {"text": body, "created_by": {"gid": user, "name": user}}

    def _task(self, number, request):
        it = self.tickets[number]
        task = {
            "name": it.title,
            "notes": it.body,
            "completed": it.done,
            "permalink_url": self.address(number),
        }
        task["tags"] = [{"name": "Agent"}] * it.wanted
        task["memberships"] = [{"project": {"gid": "40"}, "section": {"name": "Ready"}}]
        asked = {name.partition(".")[0] for name in request.query.get("opt_fields", "name").split(",")}
        return {"gid": str(number)} | {name: task[name] for name in asked}

    def _page(self, request, items):
        page, more = self.cut(items, request.query.get("offset"))
        return {"data": page, "next_page": more and {"offset": more}}

    @route("GET", "/users/me")
    def _me(self, request):
        return {"data": {"gid": "bot", "name": "bot"}}

    @route("GET", "/projects/40/tasks")
    def _tasks(self, request):
        return self._page(request, [self._task(n, request) for n, it in self.tickets.items() if not it.done])

    @route("GET", r"/tasks/(\d+)")
    def _one(self, request, number):
        return {"data": self._task(number, request)}

    @route("GET", r"/tasks/(\d+)/dependencies")
    def _dependencies(self, request, number):
        return self._page(request, [self._task(it, request) for it in self.tickets[number].blocked_by])

    @route("GET", r"/tasks/(\d+)/stories")
    def _stories(self, request, number):
        return self._page(request, [{"gid": "99", "type": "system"}, *self.notes_on(number)])

    @route("POST", r"/tasks/(\d+)/stories")
    def _post(self, request, number):
        return Reply({"data": self.say("bot", request.body["data"]["text"], number)}, 201)

    @route("PUT", r"/stories/(\d+)")
    def _edit(self, request, index):
        self.notes[index] |= request.body["data"]
        return {"data": self.notes[index]}


class FakeClickUp(Board):
    prefix, text = "/api/v2", "comment_text"
    environment = {"CLICKUP_API_TOKEN": SECRET}
    listing = "https://app.clickup.com/5/v/l/8cd-40"
    limit = Reply(
        {"err": "Rate limit"}, 429, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1_700_000_001}
    )

    def address(self, number):
        return f"https://app.clickup.com/t/a{number}"

    def note(self, index, user, body):
        author = {"id": 1 if user == "bot" else 2, "username": user}
        return {"id": str(index), "date": str(self.now * 1000), "user": author, "comment_text": body}

    def _task(self, number):
        it = self.tickets[number]
        pairs = [
            (n, other) for n, t in self.tickets.items() for other in t.blocked_by if number in (n, other)
        ]
        task = {"id": f"a{number}", "name": it.title, "text_content": it.body, "custom_id": None}
        task["dependencies"] = [{"task_id": f"a{n}", "depends_on": f"a{other}"} for n, other in pairs]
        return task | {"status": {"type": "closed" if it.done else "open"}}

    @route("GET", "/user")
    def _me(self, request):
        return {"user": {"id": 1, "username": "bot"}}

    @route("GET", "/(?:view/8cd-40|list/40)/task")
    def _tasks(self, request):
        page, more = self.cut(self.matching(), int(request.query["page"]) * self.page_size)
        return {"tasks": list(map(self._task, page)), "last_page": not more}

    @route("GET", r"/task/(a|ENG-)(\d+)")
    def _one(self, request, prefix, number):
        assert (prefix == "ENG-") == (request.query == {"custom_task_ids": "true", "team_id": "5"})
        return self._task(number)

    @route("GET", r"/task/a(\d+)/comment")
    def _comments(self, request, number):
        older = [
            it for it in self.notes_on(number) if int(it["id"]) < int(request.query.get("start_id", 999))
        ]
        return {"comments": older[::-1][: self.page_size]}

    @route("POST", r"/task/a(\d+)/comment")
    def _post(self, request, number):
        assert request.body["notify_all"] is False
        note = self.say("bot", request.body["comment_text"], number)
        return {"id": note["id"], "date": int(note["date"])}

    @route("PUT", r"/comment/(\d+)")
    def _edit(self, request, index):
        self.notes[index]["comment_text"] = request.body["comment_text"]
        return {}


class FakePlane(Board):
    prefix, text = "/api/v1", "comment_html"
    environment, login = {"PLANE_API_KEY": SECRET}, ("x-api-key", SECRET)
    project = str(UUID(int=40))
    ITEMS = f"/workspaces/team/projects/{project}/work-items/"

    @property
    def listing(self):
        return f"{self.url}/team/projects/{self.project}/issues/?label=agent"

    def address(self, number):
        return f"{self.url}/team/browse/ENG-{number}/"

    def note(self, index, user, body):
        return {"id": str(UUID(int=index)), "actor": user, "created_at": iso(self.now), "comment_html": body}

    def _item(self, number, request):
        it = self.tickets[number]
        item = {"id": str(UUID(int=number)), "name": it.title, "sequence_id": number}
        item |= {
            "description_html": f"<p>{it.body}</p>",
            "project": self.project,
            "state": "an-id",
            "labels": [],
        }
        whole = {
            "project": {"id": self.project, "identifier": "ENG"},
            "state": {"name": "Todo", "group": "completed" if it.done else "unstarted"},
            "labels": [{"name": "agent"}] * it.wanted,
        }
        return item | {name: whole[name] for name in request.query["expand"].split(",")}

    def _page(self, request, items):
        page, more = self.cut(items, request.query.get("cursor"))
        counts = dict.fromkeys(("total_count", "total_results"), len(items)) | {"count": len(page)}
        before = {
            "prev_cursor": "",
            "prev_page_results": False,
            "total_pages": -(-len(items) // self.page_size),
        }
        return {"results": page, "next_cursor": more or "", "next_page_results": bool(more)} | counts | before

    @route("GET", "/users/me/")
    def _me(self, request):
        return {"id": "bot", "display_name": "bot"}

    @route("GET", ITEMS)
    def _items(self, request):
        return self._page(request, [self._item(it, request) for it in self.tickets])

    @route("GET", r"/workspaces/team/work-items/ENG-(\d+)/")
    def _by_key(self, request, number):
        return self._item(number, request)

    @route("GET", ITEMS + "([^/]+)/")
    def _by_id(self, request, name):
        return self._item(UUID(name).int, request)

    @route("GET", ITEMS + "([^/]+)/dependencies/")
    def _dependencies(self, request, name):
        others = self.tickets[UUID(name).int].blocked_by
        return {"blocked_by": [{"id": str(UUID(int=it)), "project_id": self.project} for it in others]}

    @route("GET", ITEMS + "([^/]+)/comments/")
    def _comments(self, request, name):
        return self._page(request, self.notes_on(UUID(name).int)[::-1])

    @route("POST", ITEMS + "([^/]+)/comments/")
    def _post(self, request, name):
        return Reply(self.say("bot", request.body["comment_html"], UUID(name).int), 201)

    @route("PATCH", ITEMS + "[^/]+/comments/([^/]+)/")
    def _edit(self, request, name):
        self.notes[UUID(name).int] |= request.body
        return self.notes[UUID(name).int]


class FakeServiceNow(Board):
    prefix, text = "/api/now/table", "value"
    environment = {"SERVICENOW_USERNAME": "bot", "SERVICENOW_PASSWORD": SECRET}
    login = "authorization", "Basic " + base64.b64encode(f"bot:{SECRET}".encode()).decode()
    hides_notes = False

    @property
    def listing(self):
        return f"{self.url}/now/nav/ui/classic/params/target/{quote('rm_story_list.do?sysparm_query=theme%3Dagent')}"

    def address(self, number):
        return f"{self.url}/rm_story.do?sys_id={number:032x}"

    def note(self, index, user, body):
        at = iso(self.now).replace("T", " ").removesuffix("Z")
        return {"sys_id": f"{index:032x}", "sys_created_by": user, "sys_created_on": at, "value": body}

    def _story(self, number):
        it = self.tickets[number]
        story = {
            "sys_id": f"{number:032x}",
            "sys_class_name": "rm_story",
            "number": f"STRY{number}",
            "work_notes": "",
            "theme": "agent",
        }
        return story | {
            "short_description": it.title,
            "description": it.body,
            "active": str(not it.done).lower(),
        }

    def _rows(self, request, rows, hidden=False):
        page, more = self.cut(rows, request.query.get("sysparm_offset"))
        link = f'<{self.url}{request.path}?{urlencode(request.query | {"sysparm_offset": more})}>;rel="next"'
        fields = request.query["sysparm_fields"].split(",")
        shown = [{name: it[name] for name in fields if name in it} for it in page]
        headers = {"X-Total-Count": len(rows)} | ({"Link": link} if more else {})
        return Reply({"result": [] if hidden else shown}, headers=headers)

    def _asked(self, request, field):
        return int(re.match(f"{field}=([0-9a-f]{{32}})", request.query["sysparm_query"])[1], 16)

    @route("GET", "/sys_user")
    def _me(self, request):
        return self._rows(request, [{"sys_id": "1", "user_name": "bot", "name": "Bot"}])

    @route("GET", "/rm_story")
    def _stories(self, request):
        assert request.query["sysparm_query"].startswith("theme=agent^")
        return self._rows(request, list(map(self._story, self.matching())))

    @route("GET", "/rm_story/(.{32})")
    def _one(self, request, name):
        return {"result": self._story(int(name, 16))}

    @route("PATCH", "/rm_story/(.{32})")
    def _post(self, request, name):
        self.say("bot", request.body["work_notes"], int(name, 16))
        return self._one(request, name)

    @route("GET", "/m2m_story_dependencies")
    def _dependencies(self, request):
        others = map(self._story, self.tickets[self._asked(request, "dependent_story")].blocked_by)
        return self._rows(request, [{f"prerequisite_story.{k}": v for k, v in it.items()} for it in others])

    @route("GET", "/sys_journal_field")
    def _notes(self, request):
        return self._rows(request, self.notes_on(self._asked(request, "element_id")), self.hides_notes)


class FakeGitHubProject(FakeGitHub):
    """A forge, with the methods of a `Board`."""

    limit = Reply({"errors": [{"type": "RATE_LIMITED"}]}, 200, {"Retry-After": "1"})
    cut, connection, matching = Board.cut, Board.connection, Board.matching

    def __init__(self):
        super().__init__("")
        self.tickets, self.trouble = self.items, []
        self.listing = f"{self.url}/orgs/team/projects/3/views/2"

    def file(self, number, title, body="", *, blocked_by=(), done=False, wanted=True):
        own = {"number": number, "state": "closed" if done else "open", "labels": [], "head": None}
        self.items[number] = SimpleNamespace(
            **own, author="stranger", title=title, body=body, blocked_by=blocked_by, wanted=wanted
        )

    def address(self, number):
        return self.page_of(self.items[number])

    def say(self, user, body, on):
        self.note(on, user, body)

    def said_on(self, number):
        return [it.body for it in self.notes_on(number, "talk")]

    def refusal(self, request):
        return self.trouble.pop(0) if self.trouble else super().refusal(request)

    def _content(self, number):
        it = self.items[number]
        others = [{"url": self.address(n), "state": self.items[n].state.upper()} for n in it.blocked_by]
        own = {"__typename": "Issue", "number": number, "state": it.state.upper()}
        return own | {"repository": {"nameWithOwner": self.repository}, "blockedBy": {"nodes": others}}

    @route("POST", "^/api/graphql")
    def _viewer(self, request):
        given = request.body["variables"]
        if "view" in given:
            project = {"view": {"filter": "label:agent"}}
        else:
            assert given["query"] == "label:agent"
            contents = [{"__typename": "DraftIssue"}, None, *map(self._content, self.matching())]
            project = {"items": self.connection([{"content": it} for it in contents], given.get("after"))}
        return {"data": {"owner": {"__typename": "Organization", "projectV2": project}}}


TRACKERS = [FakeJira, FakeLinear, FakeAsana, FakeClickUp, FakePlane, FakeServiceNow, FakeGitHubProject]
