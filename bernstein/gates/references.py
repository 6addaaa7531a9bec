"""Which other parts of a repository a file uses, declared or not. It reads text, and in doubt a mention counts."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from bernstein.gates.packages import Layout

_SOURCE = re.compile(r".*\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|astro|go|rs|mdx?|rst)")
_LOADS_AT_RUN_TIME = re.compile(r".*\.(?:py|[cm]?[jt]sx?|vue|svelte|astro)")
_ONLY_PROSE = re.compile(r"(?:.*/)?[A-Z_-]+(?:\.(?:md|rst|txt))?")
_RELATIVE = re.compile(r"(?<![\w.])(?:\./)?(\.\.(?:/\.\.)*(?:/[\w@.+/-]*|(?=[\"'`])|(?<=cd \.\.)))")
_FROM_HERE = re.compile(
    r"""(?:(?<![\w./])\./|<rootDir>/|(?<=[\s"'`])(?=[\w@.+/-]+\.(?:[cm]?[jt]sx?|py|sh)[\s"'`]))([\w@.][\w@.+/-]*)"""
)
_DOTTED_MODULE = re.compile(r"""["'](\w+(?:\.\w+)+)["']""")
_ASSIGNED = re.compile(r"\s*(?:(?:export|const|let|var) )*(\w+)(?:: \w+)? *:?=")
_JOINED = re.compile(r"""["']\s*[,/]\s*["']|["']\)\.join\(["']""")
_OWN_PLACE = re.compile(r"__file__|__filename|__dirname|import\.meta|runtime\.Caller|CARGO_MANIFEST_DIR")
_IMPORTS = re.compile(r"""\b(?:from|import|require|mock|include\w*!)\s*\(?\s*["']|#\[path|\]\(""")
_UP = re.compile(r"\.parent\b|\b[dD]ir(?:name)?\(|__dirname(?! ?=)|meta\.dirname|\bpardir\b")
_PYTHON_IMPORT = re.compile(r"(?:^|[;:>])\s*(?:from\s+(\w+)|import\s+([\w\s,.]+))")
_FINDS_THE_ROOT = ("show-toplevel", "workspace_root", "WorkspaceRoot", "WorkspaceDir", "rootpath", "INIT_CWD")
_ABOVE_THE_GATE = ("cwd().parent", "dirname(os.getcwd())", "dirname(process.cwd())")
_RUNS_OTHERS = re.compile(
    r"\b(?:p?npm|yarn|cargo) (?:.* )?(?:-r|-w|-ws|-F|--recursive|--filter|-{0,2}workspace\S*)(?![\w-])"
    r"|\b(?:turbo|nx|lerna) "
)
_LOADERS = (
    "import", "require", "require.resolve", "import.meta.resolve", "requireActual", "importActual",
    "import_module", "__import__", "importorskip", "import_string", "find_spec", "run_module", "resolve_name",
)  # fmt: skip
_LISTS_MODULES = ("iter_modules(", "walk_packages(", "distributions(")
# The name is known if it is one whole string, or begins as a relative path or as the module's own package.
_LOADS_ANY_NAME = re.compile(
    rf"(?<![\w$])(?:{'|'.join(map(re.escape, _LOADERS))})\("
    r"""(?!\s*(?:/\*.*?\*/\s*)?(?:(["'`])[^"'`${%]*\1\s*[,)]|f?["'`]\.|f["']\{__(?:name|package)__))"""
)
_IN_NODE_MODULES = re.compile(r"""(?:node_modules|\.bin)(?:/\$|/["'`]\s*\+|["'`]\s*,\s*[a-zA-Z_])""")
_CLUES = (
    "../", '.."', "..'", "..`", "cd ..", ".parent", ".ancestors(", "dirname", "Dir(", "__file", "import.meta",
    "pardir",
    "runtime.Caller", "CARGO_MANIFEST_DIR", "npm ", "yarn ", "cargo ", "turbo ", "nx ", "lerna ", *_FINDS_THE_ROOT,
    "node_modules", ".bin", *_LISTS_MODULES, *(f"{it}(" for it in _LOADERS),
)  # fmt: skip
EVERYTHING = ""


class References:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        last_parts = (it.rpartition("/")[2] for it in layout.packages)
        self._all_packages = {f"{posixpath.dirname(it)}/*" for it in layout.packages if "/" in it}
        self._by_prefix: dict[str, set[str]] = defaultdict(set)
        for name, paths_named in layout.names.items():
            for separator in re.finditer(r"(?<=\w)[-_/.]", name):
                self._by_prefix[name[: separator.end()]] |= paths_named
        prefixes = "|".join(map(re.escape, self._by_prefix)) or "(?!)"
        self._unfinished_names = re.compile(rf"""(?<![\w@/.-])({prefixes})(?=[${{%"'`])""")
        """As in `"shop-" + name`, which may be any package whose name begins so."""
        self.words = tuple(
            sorted(
                {*_CLUES, *layout.names, *layout.modules, *last_parts, *self._all_packages, *self._by_prefix}
            )
        )
        """In a folder, a line without any of these refers to nothing."""
        self.words_in_a_file = (*self.words, ".", "/")
        """The same for a part that is one file, which can also name those beside it."""
        names = sorted(layout.names, key=len, reverse=True)
        paths, plain = (
            "|".join(re.escape(it) for it in names if ("/" in it) is has_slash) or "(?!)"
            for has_slash in (True, False)
        )
        self._names = re.compile(
            rf"(?:(?<![\w-])(?:{paths})|(?:(?<![\w@/.-])|(?<=node_modules/)|(?<=\.bin/))(?:{plain}))(?![\w-])"
        )

    def of_file(self, path: str, part: str, lines: Iterable[str]) -> set[str]:
        """Paths from the root. `part` is the one that holds the file."""
        if _ONLY_PROSE.fullmatch(path):
            return set()
        found: set[str] = set()
        from_own_place: list[int] = []
        from_elsewhere = 0
        places: dict[str, int] = {}  # How far up from the file each of its variables is.
        is_in_package = part in self._layout.packages
        reach_all = (*_FINDS_THE_ROOT, *((*_ABOVE_THE_GATE, *self._all_packages) if is_in_package else ()))
        for line in lines:
            for spelling in {line, _JOINED.sub("/", line)}:
                found.update(self._by_name(path, part, spelling), self._by_path(path, part, spelling))
            steps = len(_UP.findall(line)) + sum(
                int(n) + 1 for n in re.findall(r"parents\[(\d{1,2})\]", line)
            )
            steps += 100 * (".ancestors(" in line or bool(re.search(r"\.parents\b(?!\[\d)", line)))
            if _OWN_PLACE.search(line):
                start = [path[len(part) :].count("/") * ("CARGO_MANIFEST" in line)]
            else:
                start = [places[it] for it in re.findall(r"\w+", line) if it in places]
            if start:
                from_own_place.append(max(start) + steps)
                if assigned := _ASSIGNED.match(line):
                    places[assigned[1]] = from_own_place[-1]
            else:
                from_elsewhere = max(from_elsewhere, steps)
            runs_others = not _SOURCE.fullmatch(path) and _RUNS_OTHERS.search(line)
            if runs_others or any(it in line for it in reach_all) or _may_load_any(path, line):
                found.add(EVERYTHING)
        # A file that finds its own place, and climbs from there out of its package.
        if from_own_place and max(from_own_place) + from_elsewhere > path[len(part) :].count("/") + (
            not is_in_package and path == part
        ):
            found.add(EVERYTHING)
        return found

    def _by_name(self, path: str, part: str, line: str) -> Iterator[str]:
        layout, imports = self._layout, _PYTHON_IMPORT.findall(line)
        imported = {word for pair in imports for word in re.findall(r"(?<![\w.])\w+", " ".join(pair))}
        for name in imported if path.endswith((".py", ".pyi", ".md", ".rst")) else ():
            yield from layout.names.get(name, ())
            if part not in (holders := layout.modules.get(name, ())):
                yield from holders
        # In code, a bare word is a variable, and only a string can name a package.
        quote = re.search("[\"'`]|$", line) if _SOURCE.fullmatch(path) else None
        for name in self._names.findall(line, quote.start() if quote else 0):
            yield from layout.names[name]
        for prefix in self._unfinished_names.findall(line, quote.start() if quote else 0):
            yield from self._by_prefix[prefix]

    def _by_path(self, path: str, part: str, line: str) -> Iterator[str]:
        starts = [posixpath.dirname(path)]
        if part in self._layout.packages and not (_IMPORTS.search(line) or _OWN_PLACE.search(line)):
            starts.append(part)  # Where its gates run.
        beside = _FROM_HERE.findall(line) if path == part else []
        if path == part and path.endswith(".py"):  # As in `pytest_plugins`.
            beside += [it.replace(".", "/") for it in _DOTTED_MODULE.findall(line)]
        for relative in (*_RELATIVE.findall(line), *beside):
            yield from (resolved(start, relative) for start in starts)


def _may_load_any(path: str, line: str) -> bool:
    """Whether it loads a module or runs a program whose name is only known at run time."""
    return bool(_LOADS_AT_RUN_TIME.fullmatch(path)) and bool(
        _LOADS_ANY_NAME.search(line)
        or _IN_NODE_MODULES.search(line)
        or any(it in line for it in _LISTS_MODULES)
    )


def resolved(folder: str, relative: str) -> str:
    """From the root. A folder that holds the whole repository stands for all of it."""
    path = posixpath.normpath(posixpath.join(folder, relative))
    return path if path.strip("./") else EVERYTHING
