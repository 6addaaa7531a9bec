"""The vendors' own clients ask the fakes for the same things, and must send what ours did and read the answers."""

from uuid import UUID

import pytest
import trio

from tests.forges.fake_trackers import SECRET, FakeAsana, FakePlane, FakeServiceNow
from tests.forges.test_trackers import use_every_request
from tests.real.schemas import TOOLS


def requests_of(fake):
    """Each kind of request since the last call. Only the names of a body's fields count."""

    def shape(body):
        return tuple((name, shape(it)) for name, it in body.items()) if isinstance(body, dict) else None

    found = {(it.method, it.path, frozenset(it.query.items()), shape(it.body)) for it in fake.requests}
    fake.requests.clear()
    return found


@pytest.mark.real("asana")
def test_asana(monkeypatch):
    monkeypatch.syspath_prepend(TOOLS / "asana/library")
    import asana

    with FakeAsana() as fake:
        trio.run(use_every_request, fake)
        ours, settings = requests_of(fake), asana.Configuration()
        settings.host, settings.access_token = fake.url + fake.prefix, SECRET
        client = asana.ApiClient(settings)
        tasks, stories = asana.TasksApi(client), asana.StoriesApi(client)

        assert asana.UsersApi(client).get_user("me", {})["gid"] == "bot"
        fields = "tags.name,memberships.project,memberships.section.name"
        assert (
            len(list(tasks.get_tasks_for_project("40", {"completed_since": "now", "opt_fields": fields})))
            == 4
        )
        for name in ("7", "8", "10", "11"):
            assert tasks.get_task(name, {"opt_fields": "name,notes,completed,permalink_url"})["gid"] == name
            list(tasks.get_dependencies_for_task(name, {"opt_fields": "completed,permalink_url"}))
        stories.create_story_for_task({"data": {"text": "Hello"}}, "7", {})
        stories.update_story({"data": {"text": "Hello"}}, "3", {})
        assert (
            len(
                list(
                    stories.get_stories_for_task("7", {"opt_fields": "text,type,created_at,created_by.name"})
                )
            )
            == 6
        )
        assert ours <= requests_of(fake)


@pytest.mark.real("plane")
def test_plane(monkeypatch):
    monkeypatch.syspath_prepend(TOOLS / "plane/library")
    from plane import PlaneClient
    from plane.models.query_params import RetrieveQueryParams, WorkItemQueryParams
    from plane.models.work_items import CreateWorkItemComment, UpdateWorkItemComment

    with FakePlane() as fake:
        trio.run(use_every_request, fake)
        ours, client = requests_of(fake), PlaneClient(base_url=fake.url, api_key=SECRET)
        items, here, expanded = (
            client.work_items,
            ("team", fake.project),
            RetrieveQueryParams(expand="project,state"),
        )

        assert client.users.get_me().id == "bot"
        for cursor in (None, "2", "4"):
            wanted = WorkItemQueryParams(per_page=100, expand="project,state,labels", cursor=cursor)
            assert items.list(*here, wanted).results
        for number in range(7, 12):
            name = items.retrieve_by_identifier("team", "ENG", number, expanded).id
            assert items.retrieve(*here, name, expanded).sequence_id == number
            links = items.dependencies.list(*here, name).blocked_by
            assert tuple(UUID(it.id).int for it in links) == fake.tickets[number].blocked_by
        here += (str(UUID(int=7)),)
        assert items.comments.create(*here, CreateWorkItemComment(comment_html="<p>A</p>")).actor == "bot"
        items.comments.update(*here, str(UUID(int=3)), UpdateWorkItemComment(comment_html="<p>B</p>"))
        for place in ({}, {"cursor": "2"}):
            assert len(items.comments.list(*here, {"per_page": 100} | place).results) == 2
        assert ours <= requests_of(fake)


@pytest.mark.real("servicenow")
def test_servicenow(monkeypatch):
    monkeypatch.syspath_prepend(TOOLS / "servicenow/library")
    import pysnc

    def outline(requests):
        return {(method, path.rstrip("0123456789abcdef"), body) for method, path, _, body in requests}

    def names(requests):
        return {name for *_, query, _ in requests for name, _ in query}

    with FakeServiceNow() as fake:
        trio.run(use_every_request, fake)
        monkeypatch.setattr(pysnc.client, "get_instance", str)  # It would refuse plain HTTP.
        ours, client = requests_of(fake), pysnc.ServiceNowClient(fake.url, ("bot", SECRET))

        for table, where, field, expected in [
            ("sys_user", "sys_id=javascript:gs.getUserID()", "user_name", 1),
            ("rm_story", "theme=agent", "active", 4),
            ("sys_journal_field", f"element_id={7:032x}", "value", 5),
        ]:
            record = client.GlideRecord(table, batch_size=fake.page_size)
            record.fields = [field]
            record.add_encoded_query(where)
            record.query()
            assert len([it.get_value(field) for it in record]) == expected
        story = client.GlideRecord("rm_story")
        assert story.get(f"{7:032x}") and story.short_description == "Greet people"
        story.set_value("work_notes", "Hello")
        story.update()
        theirs = requests_of(fake)
        assert fake.said_on(7)[-1] == "Hello" and names(ours) <= names(theirs)
        assert outline(it for it in ours if "m2m" not in it[1]) <= outline(theirs)
