"""As much of GitLab as we use, after its API reference."""

from urllib.parse import unquote

from tests.forges.hosted import USERS, Hosted
from tests.forges.loopback import Reply, iso, route

PROJECT = "/projects/team%2Fapp"
ITEM = PROJECT + r"/(?:issues|merge_requests)/(\d+)"
_STATES = {"failure": "failed", "pending": "running", "success": "success", "cancelled": "canceled"}


def _user(name):
    return {"id": USERS[name], "username": name}


class FakeGitLab(Hosted):
    kind, prefix = "gitlab", "/api/v4"
    merged_result = None
    """The commit that the pipeline ran on, and its parents, if it is not the request's own."""

    def page_of(self, item):
        return f"{self.url}/team/app/-/{'merge_requests' if item.head else 'issues'}/{item.number}"

    def _note(self, note):
        data = {"id": note.id, "author": _user(note.user), "body": note.body, "created_at": iso(note.at)}
        data |= {"system": note.kind == "review", "type": None}
        if note.kind != "line":
            return data
        return data | {
            "type": "DiffNote",
            "resolved": False,
            "position": {"new_path": note.path, "new_line": 1},
        }

    def _item(self, item):
        data = {"iid": item.number, "title": item.title, "description": item.body, "labels": item.labels}
        data |= {"web_url": self.page_of(item), "author": _user(item.author)}
        data |= {"state": "opened" if item.state == "open" else item.state}
        if not item.head:
            return data
        data |= {"source_branch": item.head, "target_branch": item.base, "sha": self.tip(item.head)}
        data |= {"head_pipeline": self.merged_result and {"sha": self.merged_result[0]}}
        return data | {"source_project_id": 1 + item.fork, "target_project_id": 1}

    @route("GET", "/user")
    def _me(self, request):
        return _user("bot")

    @route("GET", PROJECT)
    def _project(self, request):
        return {"default_branch": "main"}

    @route("GET", "/personal_access_tokens/self")
    def _token(self, request):
        return {"scopes": [self.scopes or "api"]}

    @route("GET", PROJECT + "/protected_branches")
    def _protected(self, request):
        names = ["main", *([f"{self.protected}*"] if self.protected else [])]
        return [{"name": name, "push_access_levels": [{"access_level": 40}]} for name in names]

    @route("GET", PROJECT + "/repository/branches/([^/]+)")
    def _branch(self, request, branch):
        return {"can_push": not (self.protected and unquote(branch).startswith(self.protected))}

    @route("GET", PROJECT + r"/members/all/(\d+)")
    def _member(self, request, user):
        return {"access_level": 20 if user == USERS["stranger"] else 30, "state": "active"}

    @route("GET", ITEM)
    def _one(self, request, number):
        return self._item(self.items[number])

    @route("GET", ITEM + "/notes")
    def _notes(self, request, number):
        notes = [self._note(it) for it in self.notes_on(number, "talk", "line", "review")]
        return self.paged(request, notes if request.query.get("sort") == "asc" else notes[::-1])

    @route("POST", ITEM + "/notes")
    def _post(self, request, number):
        return Reply(self._note(self.note(number, "bot", request.body["body"])), 201)

    @route("PUT", ITEM + r"/notes/(\d+)")
    def _edit(self, request, number, note):
        self.rewrite(note, request.body["body"])
        return self._note(self.notes[note])

    @route("GET", ITEM + r"/notes/(\d+)/award_emoji")
    def _emoji(self, request, number, note):
        given = enumerate(self.notes[note].thumbs)
        return self.paged(
            request,
            [{"id": n, "name": "thumbsup", "user": _user(u), "created_at": iso(at)} for n, (u, at) in given],
        )

    @route("GET", PROJECT + "/merge_requests")
    def _requests(self, request):
        query = request.query
        found = [self._item(it) for it in self.pulls() if query.get("source_branch") in (None, it.head)]
        return self.paged(request, [it for it in found if query["state"] in ("all", it["state"])])

    @route("POST", PROJECT + "/merge_requests")
    def _open(self, request):
        body, title = request.body, request.body["title"]
        if any((it.head, it.state) == (body["source_branch"], "open") for it in self.pulls()):
            return Reply({"message": ["Another open merge request already exists"]}, 409)
        own = {"head": body["source_branch"], "base": body["target_branch"], "body": body["description"]}
        return Reply(self._item(self.add(**own, title=title, draft=title.startswith("Draft: "))), 201)

    @route("PUT", ITEM)
    def _update(self, request, number):
        item = self.items[number]
        item.body = request.body.get("description", item.body)
        item.labels += filter(None, request.body.get("add_labels", "").split(","))
        return self._item(item)

    @route("GET", PROJECT + r"/repository/commits/(\w+)")
    def _commit(self, request, commit):
        return {"parent_ids": self.merged_result[1]}

    @route("GET", PROJECT + r"/repository/commits/(\w+)/statuses")
    def _statuses(self, request, commit):
        jobs = [
            {"id": job, "name": name, "status": _STATES[state], "allow_failure": False, "description": None}
            for name, (job, state) in self.statuses[commit].items()
        ]
        tolerated = {"id": 1, "name": "style", "status": "failed", "allow_failure": True, "description": None}
        older = [
            job | {"id": 2, "status": "failed"} for job in jobs
        ]  # From an earlier pipeline on this commit.
        return self.paged(request, jobs and [*jobs, *older, tolerated])

    @route("GET", PROJECT + r"/jobs/(\d+)/trace")
    def _trace(self, request, job):
        return self.logs[job].encode()
