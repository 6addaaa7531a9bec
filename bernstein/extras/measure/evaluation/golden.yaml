# Twenty small tasks in one small project. A model wrote them, with their tests and references.
# The gate enforces a house rule that no task mentions, so that one case's lesson can spare the next a retry.
version: 1
name: golden
share_lessons: true
gate: python3 -I -S -B check.py
test_command: python3 -I -S -B hidden/run.py
expect: all hidden checks passed
timeout: 60s

start:
  README.md: |
    # kit

    Small tools in `kit/`. They use only Python's standard library.
  .gitignore: |
    __pycache__/
  kit/__init__.py: ""
  check.py: |
    """Every module imports, lists its public functions and classes in __all__, and documents them."""
    import importlib, os, sys

    sys.path.append(".")
    problems = []
    for file in sorted(os.listdir("kit")):
        if file.endswith(".py") and not file.startswith("_"):
            module = importlib.import_module("kit." + file[:-3])
            for name, value in vars(module).items():
                if name[0] != "_" and callable(value) and getattr(value, "__module__", "") == module.__name__:
                    if name not in getattr(module, "__all__", ()):
                        problems.append(f"kit/{file}: {name} is not in __all__")
                    if not value.__doc__:
                        problems.append(f"kit/{file}: {name} has no docstring")
    sys.exit("\n".join(problems) or 0)

hidden:
  hidden/run.py: |
    import sys

    def raises(kind, function, *arguments, **keywords):
        try:
            function(*arguments, **keywords)
        except kind as error:
            return error
        raise AssertionError(f"{arguments!r} did not raise {kind.__name__}")

    sys.path.append(".")  # Last, so that nothing here can stand in for the standard library.
    with open("hidden/checks.py", encoding="utf-8") as file:
        exec(compile(file.read(), "hidden/checks.py", "exec"))
    print("all hidden checks passed")

cases:
  - id: page-count
    title: Fix the page count
    description: "`page_count` in kit/paging.py loses a last page that is not full. No items take no pages. A size below 1 is a ValueError."
    complexity: low
    start:
      kit/paging.py: |
        __all__ = ["page_count"]

        def page_count(items, size):
            """How many pages the items fill."""
            return items // size
    hidden:
      hidden/checks.py: |
        from kit.paging import page_count
        assert [page_count(n, 10) for n in (0, 1, 10, 11)] == [0, 1, 1, 2]
        assert page_count(10**30 + 1, 10) == 10**29 + 1
        raises(ValueError, page_count, 5, 0)
        raises(ValueError, page_count, 5, -1)
    reference:
      kit/paging.py: |
        __all__ = ["page_count"]

        def page_count(items, size):
            """How many pages the items fill."""
            if size < 1:
                raise ValueError("size must be at least 1")
            return -(-items // size)

  - id: slugify
    title: Add slugify
    description: >-
      Add `slugify(text)` in kit/slugs.py. It lowers case, takes accents off letters, and joins the runs of ASCII
      letters and digits with single hyphens. With nothing left, it returns "untitled".
    complexity: low
    hidden:
      hidden/checks.py: |
        from kit.slugs import slugify
        assert slugify("  Crème Brûlée, 2nd try! ") == "creme-brulee-2nd-try"
        assert slugify("a_b—c") == "a-b-c"
        assert slugify("?!") == slugify("") == "untitled"
    reference:
      kit/slugs.py: |
        import re, unicodedata

        __all__ = ["slugify"]

        def slugify(text):
            """A name that is safe in an address."""
            bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
            return "-".join(re.findall("[a-z0-9]+", bare.lower())) or "untitled"

  - id: shared-basket
    title: Stop baskets from sharing their items
    description: What goes into one `Basket` (kit/basket.py) shows up in others, and in the list that a caller passed in. Neither should happen.
    complexity: low
    start:
      kit/basket.py: |
        __all__ = ["Basket"]

        class Basket:
            """Things to buy."""
            def __init__(self, items=[]):
                self.items = items
            def add(self, item):
                self.items.append(item)
    hidden:
      hidden/checks.py: |
        from kit.basket import Basket
        Basket().add("tea")
        assert Basket().items == []
        mine = ["jam"]
        basket = Basket(items=mine)
        basket.add("tea")
        assert (mine, basket.items) == (["jam"], ["jam", "tea"])
    reference:
      kit/basket.py: |
        __all__ = ["Basket"]

        class Basket:
            """Things to buy."""
            def __init__(self, items=()):
                self.items = list(items)
            def add(self, item):
                self.items.append(item)

  - id: durations
    title: Parse durations
    description: >-
      Add `parse_duration(text)` in kit/durations.py, which turns text such as "1h30m" into whole seconds. The units
      are d, h, m and s, in that order, each at most once and after a whole number. Anything else is a ValueError.
    hidden:
      hidden/checks.py: |
        from kit.durations import parse_duration
        assert [parse_duration(t) for t in ("1h30m", "0s", "2d5s", "90m")] == [5400, 0, 172805, 5400]
        for bad in ("", "5", "h", "1m1h", "1s1s", "-1s", "1.5h", "1h\n"):
            raises(ValueError, parse_duration, bad)
    reference:
      kit/durations.py: |
        import re

        __all__ = ["parse_duration"]

        def parse_duration(text):
            """Seconds."""
            found = re.fullmatch("".join(f"(?:([0-9]+){unit})?" for unit in "dhms"), text)
            if not text or not found:
                raise ValueError(f"not a duration: {text!r}")
            return sum(int(n or 0) * size for n, size in zip(found.groups(), (86400, 3600, 60, 1)))

  - id: merge-spans
    title: Fix the merging of spans
    description: >-
      `merge` in kit/spans.py should take (start, end) pairs in any order, and return sorted tuples in which spans that
      overlap or touch are one. It gets some inputs wrong, and must leave its argument as it was.
    start:
      kit/spans.py: |
        __all__ = ["merge"]

        def merge(spans):
            """Join spans that overlap or touch."""
            spans.sort()
            merged = [spans[0]]
            for start, end in spans[1:]:
                if start < merged[-1][1]:
                    merged[-1] = (merged[-1][0], end)
                else:
                    merged.append((start, end))
            return merged
    hidden:
      hidden/checks.py: |
        from kit.spans import merge
        given = [(5, 6), (1, 10), (10, 12), (20, 21)]
        assert merge(given) == [(1, 12), (20, 21)] and given[0] == (5, 6)
        assert merge([]) == []
    reference:
      kit/spans.py: |
        __all__ = ["merge"]

        def merge(spans):
            """Join spans that overlap or touch."""
            merged = []
            for start, end in sorted(spans):
                if merged and start <= merged[-1][1]:
                    merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
                else:
                    merged.append((start, end))
            return merged

  - id: recent-cache
    title: Evict the least recently used entry
    description: >-
      `Cache` in kit/cache.py evicts in order of arrival. Make it evict the entry that was least recently read or
      written. Writing a key that it already holds must evict nothing.
    start:
      kit/cache.py: |
        __all__ = ["Cache"]

        class Cache:
            """At most `size` entries."""
            def __init__(self, size):
                self._size, self._entries = size, {}
            def get(self, key, default=None):
                return self._entries.get(key, default)
            def put(self, key, value):
                if len(self._entries) >= self._size:
                    del self._entries[next(iter(self._entries))]
                self._entries[key] = value
    hidden:
      hidden/checks.py: |
        from kit.cache import Cache
        c = Cache(2)
        c.put("a", None); c.put("b", 2); c.get("a"); c.put("c", 3)
        assert (c.get("b", "gone"), c.get("a", "gone")) == ("gone", None)
        c.put("c", 4)
        assert c.get("a", "gone") is None
        c.put("c", 5); c.put("d", 6)
        assert (c.get("a", "gone"), c.get("c")) == ("gone", 5)
    reference:
      kit/cache.py: |
        __all__ = ["Cache"]

        class Cache:
            """At most `size` entries."""
            def __init__(self, size):
                self._size, self._entries = size, {}
            def get(self, key, default=None):
                if key in self._entries:
                    self._entries[key] = self._entries.pop(key)
                return self._entries.get(key, default)
            def put(self, key, value):
                self._entries.pop(key, None)
                self._entries[key] = value
                if len(self._entries) > self._size:
                    del self._entries[next(iter(self._entries))]

  - id: split-bill
    title: Split a bill without losing a cent
    description: >-
      Add `split(cents, weights)` in kit/money.py. It returns whole shares that add up to `cents`. Each is its exact
      share rounded down, and the cents left over go one each to the largest remainders, the earlier first on a tie.
      Weights are whole numbers. A negative one, or a total of zero, is a ValueError.
    hidden:
      hidden/checks.py: |
        from kit.money import split
        assert split(100, [1, 1, 1]) == [34, 33, 33]
        assert split(10, [0, 1, 2]) == [0, 3, 7]
        assert split(10**20 + 1, [1, 1]) == [5 * 10**19 + 1, 5 * 10**19]
        for bad in ([], [0], [2, -1]):
            raises(ValueError, split, 5, bad)
    reference:
      kit/money.py: |
        __all__ = ["split"]

        def split(cents, weights):
            """Whole shares that add up."""
            total = sum(weights)
            if total <= 0 or min(weights) < 0:
                raise ValueError("weights must not be negative, or all zero")
            shares = [cents * weight // total for weight in weights]
            order = sorted(range(len(weights)), key=lambda i: -(cents * weights[i] % total))
            for i in order[: cents - sum(shares)]:
                shares[i] += 1
            return shares

  - id: build-order
    title: Order targets by what they need
    description: >-
      Add `build_order(needs)` in kit/graph.py. `needs` maps a name to the names that must come before it, which need
      not be keys. Return every name, always taking the alphabetically first that is ready. A cycle is a ValueError.
      Chains may be 3,000 long.
    hidden:
      hidden/checks.py: |
        from kit.graph import build_order
        assert build_order({"a": ["c", "c"], "d": [], "b": ["a"]}) == ["c", "a", "b", "d"]
        assert build_order({}) == []
        assert build_order({f"n{i}": [f"n{i + 1}"] for i in range(3000)})[::3000] == ["n3000", "n0"]
        raises(ValueError, build_order, {"a": ["b"], "b": ["a"]})
        raises(ValueError, build_order, {"a": ["a"]})
    reference:
      kit/graph.py: |
        import graphlib, heapq

        __all__ = ["build_order"]

        def build_order(needs):
            """Each name after those that it needs."""
            sorter, ready, order = graphlib.TopologicalSorter(needs), [], []
            sorter.prepare()
            while sorter.is_active():
                for name in sorter.get_ready():
                    heapq.heappush(ready, name)
                order.append(heapq.heappop(ready))
                sorter.done(order[-1])
            return order

  - id: rename-fetch
    title: Rename get_usr to find_user
    description: >-
      Rename `get_usr` in kit/users.py to `find_user`, and update its callers. Keep the old name working, with a
      DeprecationWarning on each call. The project's own code must not cause that warning.
    start:
      kit/users.py: |
        __all__ = ["get_usr"]

        def get_usr(number):
            """A user's name, or None."""
            return {1: "root", 2: "guest"}.get(number)
      kit/greeting.py: |
        from kit import users

        __all__ = ["greet"]

        def greet(number):
            """A welcome."""
            return "Hello, " + (getattr(users, "get_usr")(number) or "stranger")
    hidden:
      hidden/checks.py: |
        import warnings
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            from kit import greeting, users
            assert (users.find_user(1), greeting.greet(2), greeting.greet(9)) == ("root", "Hello, guest", "Hello, stranger")
            assert not seen
            assert users.get_usr(2) == "guest"
        assert [it.category for it in seen] == [DeprecationWarning]
    reference:
      kit/users.py: |
        import warnings

        __all__ = ["find_user", "get_usr"]

        def find_user(number):
            """A user's name, or None."""
            return {1: "root", 2: "guest"}.get(number)

        def get_usr(number):
            """The old name of find_user."""
            warnings.warn("use find_user", DeprecationWarning, stacklevel=2)
            return find_user(number)
      kit/greeting.py: |
        from kit import users

        __all__ = ["greet"]

        def greet(number):
            """A welcome."""
            return "Hello, " + (users.find_user(number) or "stranger")

  - id: csv-export
    title: Make the export valid CSV
    description: >-
      `export` in kit/export.py breaks on cells with commas, quotes or line breaks. Quote those cells, and only those.
      Rows still end in "\n", and None becomes an empty cell.
    start:
      kit/export.py: |
        __all__ = ["export"]

        def export(rows):
            """The rows as CSV."""
            return "".join(",".join(map(str, row)) + "\n" for row in rows)
    hidden:
      hidden/checks.py: |
        from kit.export import export
        assert export([["a,b", 'say "hi"', None, 0], ["x\ny", "z"]]) == '"a,b","say ""hi""",,0\n"x\ny",z\n'
        assert export([]) == ""
    reference:
      kit/export.py: |
        import csv, io

        __all__ = ["export"]

        def export(rows):
            """The rows as CSV."""
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(rows)
            return text.getvalue()

  - id: upload-paths
    title: Keep uploads inside their folder
    role: security
    description: >-
      `locate(root, name)` in kit/uploads.py can return a path outside `root`. Make it raise ValueError for any name
      that leads outside, by symbolic links too, and otherwise return the real path.
    start:
      kit/uploads.py: |
        import os

        __all__ = ["locate"]

        def locate(root, name):
            """Where an upload is kept."""
            return os.path.join(root, name)
    hidden:
      hidden/checks.py: |
        import os
        from kit.uploads import locate
        root = os.path.realpath("hidden/up")
        os.makedirs(root)
        os.symlink("..", root + "/out")
        assert locate(root, "a/../b..txt") == root + "/b..txt"
        for bad in ("../x", "/x", "../up2/x", "out/x"):
            raises(ValueError, locate, root, bad)
    reference:
      kit/uploads.py: |
        import os

        __all__ = ["locate"]

        def locate(root, name):
            """Where an upload is kept."""
            root = os.path.realpath(root)
            path = os.path.realpath(os.path.join(root, name))
            if os.path.commonpath([root, path]) != root:
                raise ValueError(f"{name!r} leads outside")
            return path

  - id: search-query
    title: Search notes for exactly what was typed
    role: security
    description: >-
      `search` in kit/notes.py crashes on an apostrophe, and treats % and _ as wildcards. It should return the notes
      that hold the text literally, still ignoring ASCII case and in order of id.
    start:
      kit/notes.py: |
        __all__ = ["search"]

        def search(database, text):
            """The notes that hold the text, from a sqlite3 connection."""
            rows = database.execute(f"select body from notes where body like '%{text}%' order by id")
            return [body for (body,) in rows]
    hidden:
      hidden/checks.py: |
        import sqlite3
        from kit.notes import search
        db = sqlite3.connect(":memory:")
        db.execute("create table notes (id integer primary key, body text)")
        db.executemany("insert into notes (body) values (?)", [("It's 5%",), ("a_b",), ("axb",), ("c\\d",)])
        assert search(db, "it's") == search(db, "%") == ["It's 5%"]
        assert (search(db, "a_b"), search(db, "\\"), search(db, "' or ''='")) == (["a_b"], ["c\\d"], [])
    reference:
      kit/notes.py: |
        __all__ = ["search"]

        def search(database, text):
            """The notes that hold the text, from a sqlite3 connection."""
            rows = database.execute("select body from notes where instr(lower(body), lower(?)) order by id", [text])
            return [body for (body,) in rows]

  - id: add-months
    title: Add months to a date
    description: >-
      Add `add_months(day, months)` in kit/dates.py, for a `datetime.date` and any whole number. Where the new month is
      too short, use its last day.
    hidden:
      hidden/checks.py: |
        from datetime import date
        from kit.dates import add_months
        assert [add_months(date(2024, 1, 31), n) for n in (1, 11, 13, -1, -14)] == [
            date(2024, 2, 29), date(2024, 12, 31), date(2025, 2, 28), date(2023, 12, 31), date(2022, 11, 30)]
        assert add_months(date(2099, 12, 29), 2) == date(2100, 2, 28)
    reference:
      kit/dates.py: |
        import calendar

        __all__ = ["add_months"]

        def add_months(day, months):
            """The same day of a later or earlier month."""
            year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
            return day.replace(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))

  - id: retry
    title: Add a retry decorator
    description: >-
      Add `retry(times, on, sleep)` in kit/retrying.py. The decorated function keeps its name, and is called up to
      `times` times while it raises `on`. Between calls, and only then, call `sleep` with 1, 2, 4 and so on. The last
      error is raised, and any other error at once.
    hidden:
      hidden/checks.py: |
        from kit.retrying import retry
        naps = []
        @retry(3, OSError, naps.append)
        def call(errors, answer=None):
            if errors:
                raise errors.pop(0)
            return answer
        assert call([OSError()], answer=7) == 7 and naps == [1] and call.__name__ == "call"
        assert raises(OSError, call, [OSError(n) for n in "abcd"]).args == ("c",) and naps == [1, 1, 2]
        raises(KeyError, call, [KeyError()])
        assert naps == [1, 1, 2]
    reference:
      kit/retrying.py: |
        import functools

        __all__ = ["retry"]

        def retry(times, on, sleep):
            """Call again after an error, waiting longer each time."""
            def decorate(function):
                @functools.wraps(function)
                def retried(*arguments, **keywords):
                    for failures in range(times - 1):
                        try:
                            return function(*arguments, **keywords)
                        except on:
                            sleep(2**failures)
                    return function(*arguments, **keywords)
                return retried
            return decorate

  - id: lazy-chunks
    title: Make chunks lazy
    description: >-
      `chunks` in kit/streams.py reads all of its input first. Make it return an iterator that takes only what each
      chunk needs. A size below 1 must still raise ValueError at the call itself.
    start:
      kit/streams.py: |
        __all__ = ["chunks"]

        def chunks(items, size):
            """Lists of `size` items, the last of which may be shorter."""
            if size < 1:
                raise ValueError("size must be at least 1")
            items = list(items)
            return [items[at : at + size] for at in range(0, len(items), size)]
    hidden:
      hidden/checks.py: |
        from kit.streams import chunks
        source = iter(range(100))
        assert next(chunks(source, 3)) == [0, 1, 2] and next(source) == 3
        assert list(chunks([None, 0, 1], 2)) == [[None, 0], [1]] and list(chunks([], 2)) == []
        raises(ValueError, chunks, [], 0)
    reference:
      kit/streams.py: |
        import itertools

        __all__ = ["chunks"]

        def chunks(items, size):
            """Lists of `size` items, the last of which may be shorter."""
            if size < 1:
                raise ValueError("size must be at least 1")
            items = iter(items)
            return iter(lambda: list(itertools.islice(items, size)), [])

  - id: layered-settings
    title: Merge settings deeply
    description: >-
      Make `layer(base, over)` in kit/settings.py merge nested dicts. A None in `over` removes that key, at any depth.
      Lists are replaced. The result shares no dict or list with either argument.
    start:
      kit/settings.py: |
        __all__ = ["layer"]

        def layer(base, over):
            """`base` with `over` on top."""
            base.update(over)
            return base
    hidden:
      hidden/checks.py: |
        from kit.settings import layer
        base = {"db": {"host": "a", "port": 1}, "tags": [1], "keep": {"x": []}, "n": 1}
        over = {"db": {"port": None, "user": "u"}, "tags": [2], "gone": None, "n": {"a": None, "b": 0}}
        merged = layer(base, over)
        assert merged == {"db": {"host": "a", "user": "u"}, "tags": [2], "keep": {"x": []}, "n": {"b": 0}}
        merged["keep"]["x"].append(1); merged["tags"].append(3)
        assert (base["keep"], base["db"]["port"], over["tags"]) == ({"x": []}, 1, [2])
    reference:
      kit/settings.py: |
        import copy

        __all__ = ["layer"]

        def layer(base, over):
            """`base` with `over` on top."""
            merged = copy.deepcopy(base) if isinstance(base, dict) else {}
            for key, value in over.items():
                if value is None:
                    merged.pop(key, None)
                else:
                    merged[key] = layer(merged.get(key), value) if isinstance(value, dict) else copy.deepcopy(value)
            return merged

  - id: version-order
    title: Sort versions properly
    description: >-
      `newest` in kit/versions.py thinks that 1.9.0 is newer than 1.10.0. Follow Semantic Versioning 2.0.0's
      precedence, with its rules for pre-releases and build metadata. Of equals, return the first.
    complexity: high
    start:
      kit/versions.py: |
        __all__ = ["newest"]

        def newest(versions):
            """The highest of some semantic versions."""
            return max(versions)
    hidden:
      hidden/checks.py: |
        from kit.versions import newest
        rising = "1.9.0 1.10.0-2 1.10.0-10 1.10.0-a 1.10.0-a.9 1.10.0-a.11 1.10.0-a.b 1.10.0-a-b 1.10.0+x-y 2.0.0-0".split()
        for low, high in zip(rising, rising[1:]):
            assert newest([low, high]) == newest([high, low]) == high, (low, high)
        assert newest(["1.0.0+a", "1.0.0+b"]) == "1.0.0+a"
    reference:
      kit/versions.py: |
        __all__ = ["newest"]

        def _rank(version):
            core, _, early = version.partition("+")[0].partition("-")
            parts = [(0, int(it)) if it.isdigit() else (1, it) for it in early.split(".")]
            return [int(it) for it in core.split(".")], not early, parts

        def newest(versions):
            """The highest of some semantic versions."""
            return max(versions, key=_rank)

  - id: atomic-save
    title: Never leave a half-written file
    description: >-
      When `save` in kit/store.py fails, as on a value that JSON cannot hold, the old file is destroyed. Keep it, let
      the error through, and leave no other file behind.
    start:
      kit/store.py: |
        import json

        __all__ = ["save"]

        def save(path, value):
            """Write the value as JSON."""
            with open(path, "w") as file:
                json.dump(value, file)
    hidden:
      hidden/checks.py: |
        import json, os
        from kit.store import save
        os.mkdir("hidden/data")
        os.chdir("hidden/data")
        save("a.json", [1]); save("a.json", [2])
        raises(TypeError, save, "a.json", [3, object()])
        raises(TypeError, save, "b.json", {4})
        assert os.listdir() == ["a.json"] and json.load(open("a.json")) == [2]
    reference:
      kit/store.py: |
        import json, os

        __all__ = ["save"]

        def save(path, value):
            """Write the value as JSON."""
            text, draft = json.dumps(value), f"{path}.{os.getpid()}"
            try:
                with open(draft, "w") as file:
                    file.write(text)
                os.replace(draft, path)
            finally:
                if os.path.exists(draft):
                    os.remove(draft)

  - id: top-words
    title: Add --top to the word counter
    description: >-
      Give `main` in kit/words.py an option `--top N`, which prints the N commonest words in place of the total, as
      lines of "word count". Count words in lower case, and break ties alphabetically. An N below 1 is a usage error,
      with exit code 2.
    start:
      kit/words.py: |
        import argparse, sys

        __all__ = ["main"]

        def main(arguments=None):
            """Count the words on standard input."""
            argparse.ArgumentParser().parse_args(arguments)
            print(len(sys.stdin.read().split()))
    hidden:
      hidden/checks.py: |
        import contextlib, io, sys
        from kit.words import main
        def run(*arguments):
            sys.stdin = io.StringIO("b B c a A d c c")
            with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
                main(list(arguments))
            return out.getvalue()
        assert (run(), run("--top", "2"), run("--top", "9")) == ("8\n", "c 3\na 2\n", "c 3\na 2\nb 2\nd 1\n")
        assert raises(SystemExit, run, "--top", "0").code == 2
    reference:
      kit/words.py: |
        import argparse, collections, sys

        __all__ = ["main"]

        def main(arguments=None):
            """Count the words on standard input."""
            parser = argparse.ArgumentParser()
            parser.add_argument("--top", type=int)
            top = parser.parse_args(arguments).top
            if top is not None and top < 1:
                parser.error("--top must be at least 1")
            words = sys.stdin.read().lower().split()
            if top is None:
                return print(len(words))
            for word, count in sorted(collections.Counter(words).items(), key=lambda it: (-it[1], it[0]))[:top]:
                print(word, count)

  - id: test-leap-years
    title: Write tests for is_leap
    role: qa
    description: >-
      Add kit/leap_cases.py with `CASES`, a list of at most six (year, expected) pairs for `is_leap` in kit/leap.py.
      Together they must catch a mistake in any one of its three rules.
    complexity: low
    start:
      kit/leap.py: |
        __all__ = ["is_leap"]

        def is_leap(year):
            """By the Gregorian calendar."""
            return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    hidden:
      hidden/checks.py: |
        from kit.leap_cases import CASES
        def passes(rule):
            return all(rule(year) == expected for year, expected in CASES)
        assert len(CASES) <= 6 and passes(lambda y: y % 4 == 0 and (y % 100 != 0 or y % 400 == 0))
        assert not passes(lambda y: y % 4 == 0)
        assert not passes(lambda y: y % 4 == 0 and y % 100 != 0)
        assert not passes(lambda y: y % 100 != 0 or y % 400 == 0)
        assert not passes(lambda y: y % 400 == 0)
    reference:
      kit/leap_cases.py: |
        CASES = [(2024, True), (2023, False), (1900, False), (2000, True)]
