"""How long choosing among 10,000 lessons takes, once they are loaded."""

import random
import statistics
import tempfile
import time
from pathlib import Path

from bernstein.core.knowledge import Lesson
from bernstein.extras.knowledge.lessons import DAY, Lessons
from bernstein.journal.disk import Folder

LESSONS = 10_000
ROLES = ["backend"] * 6 + ["frontend", "qa", "docs", "devops"]


def main() -> None:
    draw = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        writer = Lessons(Folder(Path(folder)))
        for number in range(LESSONS):
            tags = (
                f"role:{draw.choice(ROLES)}",
                f"folder:src/p{draw.randrange(200)}",
                f"gate:g{draw.randrange(4)}",
            )
            writer.learn(
                Lesson(str(number), "word " * 60, tags, "first-party", "run/task", -draw.uniform(0, 60) * DAY)
            )
        lessons, began = Lessons(Folder(Path(folder))), time.process_time()
        lessons.all()
        print(f"loading, once in a run: {1000 * (time.process_time() - began):.0f} ms")
        for tags in (
            ("role:backend", "folder:src/p7"),
            ("role:backend",),
            ("role:backend", "folder:src", "gate:g1"),
        ):
            times = []
            for _ in range(20):
                began = time.process_time()
                assert lessons.best_for(tags, 0, 30, 800)
                times.append(1000 * (time.process_time() - began))
            print(f"{' '.join(tags)}: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")


if __name__ == "__main__":
    main()
