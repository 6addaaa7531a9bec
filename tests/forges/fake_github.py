"""As much of GitHub as we use. tests/real/test_forge_schemas.py holds it and our requests to its published schema."""

from urllib.parse import unquote

from tests.forges.hosted import USERS, Hosted
from tests.forges.loopback import Reply, iso, route

REPO = "/repos/team/app"


class FakeGitHub(Hosted):
    kind, prefix = "github", "/api/v3"
    as_app = is_fine_grained = False
    bypass, mergeable_state = "never", "clean"
    unstarted = None
    """The conclusion of a second workflow, which has no jobs."""
    token_expires = "2999-01-01T00:00:00Z"

    def page_of(self, item):
        return f"{self.url}/team/app/{'pull' if item.head else 'issues'}/{item.number}"

    def _user(self, name):
        return {"login": "bot[bot]" if name == "bot" and self.as_app else name, "id": USERS[name]}

    def _comment(self, note):
        url = f"{self.page_of(self.items[note.number])}#issuecomment-{note.id}"
        return {"id": note.id, "user": self._user(note.user), "body": note.body, "html_url": url} | {
            "submitted_at" if note.kind == "review" else "created_at": iso(note.at)
        }

    def _item(self, item):
        data = {"number": item.number, "title": item.title, "body": item.body, "state": item.state}
        data |= {"html_url": self.page_of(item), "user": self._user(item.author)}
        data |= {"labels": [{"name": name} for name in item.labels]}
        if not item.head:
            return data
        head = {"label": f"team:{item.head}", "sha": self.tip(item.head), "repo": {"id": 1 + item.fork}}
        return data | {"head": head, "base": {"ref": item.base, "repo": {"id": 1}}, "merged_at": None}

    @route("GET", "/user")
    def _me(self, request):
        return (
            Reply({"message": "Resource not accessible by integration"}, 403)
            if self.as_app
            else self._user("bot")
        )

    @route("POST", "^/api/graphql")
    def _viewer(self, request):
        return {"data": {"viewer": {"login": self._user("bot")["login"]}}}

    @route("GET", REPO)
    def _repository(self, request):
        return Reply(
            {"default_branch": "main"}, headers={"X-OAuth-Scopes": self.scopes} if self.scopes else {}
        )

    @route("GET", REPO + "/rules/branches/([^/]+)")
    def _rules(self, request, branch):
        covered = self.protected and unquote(branch).startswith(self.protected)
        return [{"type": kind, "ruleset_id": 5} for kind in ("deletion", "creation", "update") if covered]

    @route("GET", REPO + "/rulesets/5")
    def _ruleset(self, request):
        return {"current_user_can_bypass": self.bypass}

    @route("GET", REPO + "/installation")
    def _installation(self, request):
        return {"id": 7}

    @route("POST", "/app/installations/7/access_tokens")
    def _access_token(self, request):
        self.tokens.add(token := f"installation-token-{next(self.ids)}")
        return Reply({"token": token, "expires_at": self.token_expires}, 201)

    @route("GET", REPO + "/collaborators/([^/]+)/permission")
    def _permission(self, request, name):
        return {"permission": "read" if name == "stranger" else "write"}

    @route("GET", REPO + r"/issues/(\d+)")
    def _issue(self, request, number):
        item = self.items[number]
        return self._item(item) | ({"pull_request": {"url": ""}} if item.head else {})

    @route("GET", REPO + r"/issues/(\d+)/comments")
    def _comments(self, request, number):
        return self.paged(request, [self._comment(it) for it in self.notes_on(number, "talk")])

    @route("POST", REPO + r"/issues/(\d+)/comments")
    def _post(self, request, number):
        return Reply(self._comment(self.note(number, "bot", request.body["body"])), 201)

    @route("PATCH", REPO + r"/issues/comments/(\d+)")
    def _edit(self, request, note):
        self.rewrite(note, request.body["body"])
        return self._comment(self.notes[note])

    @route("GET", REPO + r"/issues/comments/(\d+)/reactions")
    def _reactions(self, request, note):
        given = self.notes[note].thumbs
        return self.paged(
            request, [{"content": "+1", "user": self._user(u), "created_at": iso(at)} for u, at in given]
        )

    @route("POST", REPO + r"/issues/(\d+)/labels")
    def _label(self, request, number):
        self.items[number].labels += request.body["labels"]
        return []

    @route("GET", REPO + "/pulls")
    def _pulls(self, request):
        query = request.query
        found = [it for it in self.pulls() if query["state"] in ("all", it.state)]
        return self.paged(
            request, [self._item(it) for it in found if query.get("head") in (None, f"team:{it.head}")]
        )

    @route("POST", REPO + "/pulls")
    def _open(self, request):
        if any((it.head, it.state, it.fork) == (request.body["head"], "open", False) for it in self.pulls()):
            return Reply({"message": "Validation Failed", "errors": [{"message": "It exists"}]}, 422)
        return Reply(self._item(self.add(**request.body)), 201)

    @route("GET", REPO + r"/pulls/(\d+)")
    def _pull(self, request, number):
        pull = self._item({it.number: it for it in self.pulls()}[number])
        return pull | {"mergeable_state": self.mergeable_state}

    @route("PATCH", REPO + r"/pulls/(\d+)")
    def _describe(self, request, number):
        vars(self.items[number]).update(request.body)
        return self._item(self.items[number])

    @route("GET", REPO + r"/pulls/(\d+)/reviews")
    def _reviews(self, request, number):
        reviews = self.notes_on(number, "review")
        return self.paged(
            request, [self._comment(it) | {"state": vars(it).get("state", "COMMENTED")} for it in reviews]
        )

    @route("GET", REPO + r"/pulls/(\d+)/comments")
    def _lines(self, request, number):
        lines = self.notes_on(number, "line")
        more = [{"path": it.path, "line": 1, "pull_request_review_id": it.review} for it in lines]
        return self.paged(request, [self._comment(it) | own for it, own in zip(lines, more, strict=True)])

    def _outcome(self, state):
        return (
            {"status": "in_progress"} if state == "pending" else {"status": "completed", "conclusion": state}
        )

    def _jobs_on(self, commit):
        jobs = self.statuses[commit].items()
        return [{"id": job, "name": name} | self._outcome(state) for name, (job, state) in jobs]

    @route("GET", REPO + r"/commits/(\w+)/check-runs")
    def _check_runs(self, request, commit):
        if self.is_fine_grained:
            return Reply({"message": "Resource not accessible by personal access token"}, 403)
        runs = [
            it | {"app": {"slug": "github-actions"}, "output": {"title": None}}
            for it in self._jobs_on(commit)
        ]
        return self.paged(request, runs, lambda page: {"check_runs": page})

    @route("GET", REPO + r"/check-runs/(\d+)/annotations")
    def _annotations(self, request, job):
        return [{"message": self.logs[job]}]

    @route("GET", REPO + "/actions/runs")
    def _workflow_runs(self, request):
        own = {"name": "CI", "event": "pull_request", "workflow_id": 1}
        runs = [job | own for job in self._jobs_on(request.query["head_sha"])]
        runs += [own | {"id": 1} | self._outcome("cancelled")] * len(runs)  # It was run again since.
        if self.unstarted:
            runs.append(own | {"id": 2, "name": "Deploy", "workflow_id": 2} | self._outcome(self.unstarted))
        return self.paged(request, runs, lambda page: {"workflow_runs": page})

    @route("GET", REPO + r"/actions/runs/(\d+)/jobs")
    def _jobs(self, request, run):
        return {
            "jobs": [
                job for commit in list(self.statuses) for job in self._jobs_on(commit) if job["id"] == run
            ]
        }

    @route("GET", REPO + r"/commits/(\w+)/status")
    def _status(self, request, commit):
        return {"state": "pending", "statuses": []}

    @route("GET", REPO + r"/actions/jobs/(\d+)/logs")
    def _log(self, request, job):
        return self.logs[job].encode()
