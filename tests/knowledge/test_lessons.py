import random
from dataclasses import replace

import pytest

from bernstein.core.knowledge import Lesson, folder_tags
from bernstein.extras.knowledge.lessons import DAY, FILE, MOST_CONSIDERED, Lessons, LessonTags
from bernstein.journal.codec import NewerFormat
from bernstein.journal.disk import Folder

VERSION_1 = (
    b'{"version":1,"id":"a","text":"Run the migration.","tags":["role:backend"],"trust":"first-party",'
    b'"source":"run/task","at":0.0}\n{"version":1,"confirms":"a","source":"run/other","at":1.0}\n'
    b'{"version":1,"forgets":"b","at":2.0}\n'
)


@pytest.fixture
def disk(tmp_path):
    return Folder(tmp_path)


def lesson(name, *tags, at=0.0, source="run/task", text=None):
    return Lesson(name, text or f"lesson {name}", tags, "first-party", source, at)


def best(lessons, *tags, now=0.0, budget=1000):
    return [it.id for it in lessons.best_for(tags, now, 30, budget)]


@pytest.mark.parametrize(
    ("task", "gets_it"),
    [
        (("role:backend", "folder:src/db"), True),
        (("role:qa", "folder:src"), True),
        (("role:backend",), True),
        (("role:backend", "folder:web", "gate:tests"), True),
        (("role:backend", "folder:src/dbx"), False),
        (("role:docs", "folder:docs", "gate:tests"), False),
        (("role:docs",), False),
    ],
)
def test_a_lesson_reaches_related_tasks_only(disk, task, gets_it):
    Lessons(disk).learn(lesson("a", "role:backend", "folder:src/db", "gate:tests"))
    assert best(Lessons(disk), *task) == ["a"] * gets_it


def test_confidence_decays_with_age_and_grows_with_each_task_that_confirms_it(disk):
    lessons = Lessons(disk)
    for name in ("left", "confirmed"):
        lessons.learn(lesson(name, "role:qa"))
    lessons.learn(lesson("mine", "role:qa", source="user"))
    for _ in range(3):
        lessons.confirm("confirmed", "run/other", 0)
    assert [it.confidence(30 * DAY, 30) for it in Lessons(disk).all()] == [0.25, 0.375, 1]
    assert best(lessons, "role:qa") == ["mine", "confirmed", "left"]
    assert best(lessons, "role:qa", now=365 * DAY) == ["mine"]


def test_the_best_that_fit_the_budget_are_chosen(disk):
    lessons = Lessons(disk)
    lessons.learn(lesson("vague", "role:qa"))
    lessons.learn(lesson("exact", "role:qa", "folder:a"))
    lessons.learn(lesson("long", "role:qa", "folder:a", text="x" * 900))
    assert best(lessons, "role:qa", "folder:a", budget=10) == ["exact", "vague"]


def test_a_forgotten_lesson_leaves_no_text_and_a_live_run_does_not_teach_it_again(disk):
    running, user = Lessons(disk), Lessons(disk)
    running.learn(lesson("a", "role:qa"))
    user.forget(["a"], at=5)
    running.learn(lesson("a", "role:qa"))
    assert best(running, "role:qa") == [] and b"lesson a" not in (disk.path / FILE).read_bytes()


def test_version_1_opens_around_spoilt_lines_and_a_newer_one_is_refused(disk):
    disk.write(FILE, b"[]\n{}\n" + VERSION_1 + b'{"version":1,"id":"torn')
    lessons = Lessons(disk)
    lessons.learn(lesson("c"))
    assert [(it.lesson.id, len(it.sources)) for it in Lessons(disk).all()] == [("a", 2), ("c", 1)]
    disk.append(FILE, b'{"version":2}\n')
    with pytest.raises(NewerFormat):
        lessons.all()


def test_a_last_line_without_its_newline_is_a_lesson(disk):
    disk.write(FILE, VERSION_1.partition(b"\n")[0])
    Lessons(disk).forget(["other"], at=1)
    assert best(Lessons(disk), "role:backend") == ["a"]


def test_the_best_of_many_are_found_and_untrusted_ones_take_no_room(disk):
    lessons, draw = Lessons(disk), random.Random(1)
    for number in range(200):
        made = lesson(
            str(number), "role:qa", f"folder:{draw.choice('ab')}", f"gate:{number % 3}", at=-number * 9000.0
        )
        lessons.learn(replace(made, trust="public" if number < 50 else "operator"))
    tags = ("role:qa", "folder:a", "gate:1")
    scores = {
        it.lesson.id: LessonTags.of(tags).fit(LessonTags.of(it.lesson.tags)) * it.confidence(0, 30)
        for it in lessons.all()
    }
    ranked = sorted(scores, key=scores.get, reverse=True)
    assert best(lessons, *tags) == ranked[:MOST_CONSIDERED]
    trusted = [it.id for it in lessons.best_for(tags, 0, 30, 6, ["operator"])]
    assert trusted == [it for it in ranked if int(it) >= 50][:2]


def test_paths_become_folders():
    paths = ["src/db/deep/x.py", "web", "docs/", "lib/**/*.c", "setup.py", "Makefile"]
    assert folder_tags(paths) == [f"folder:{it}" for it in (".", "docs", "lib", "src/db", "web")]
