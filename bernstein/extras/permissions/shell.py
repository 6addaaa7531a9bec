"""Every command and redirection in a shell script, with the folders that each could run in."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from tree_sitter import Node

from bernstein.extras.permissions import programs, wrappers
from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, command, unreadable
from bernstein.shell_syntax import parse, text_of, words_of

LONGEST_SCRIPT = 200_000
MOST_ACTIONS = 5000
DEEPEST = 8
_OWN_SHELL = ("subshell", "command_substitution", "process_substitution")
_IN_ORDER = ("program", "compound_statement")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement", "function_definition")
_INERT = ("raw_string", "ansi_c_string", "comment", "heredoc_start", "heredoc_end")
_SUBSTITUTION = re.compile(r"`|\$\(")
# The grammar reads these otherwise than a shell does: a word that goes on in the next line, and odd spaces.
_MISREAD = re.compile(r"[^\s\\]\\\n\S|[\0\r\f\v]")
_MOST_FOLDERS = 8

Folders = frozenset[str]
FoldersAfter = tuple[Folders, Folders]
"""Where the shell may be after a success, and after a failure."""


def actions_of(script: str, cwd: str, place: Place) -> list[Action]:
    reader = _Reader(place)
    try:
        reader.read(script, frozenset([cwd]))
    except (RecursionError, OverflowError):
        reader.found.append(unreadable("it is too long or too deeply nested"))
    return list(dict.fromkeys(reader.found))


class _Reader:
    def __init__(self, place: Place) -> None:
        self.found: list[Action] = []
        self._place, self._variables, self._depth = place, dict(place.variables), 0
        self._may_set_pwd = False

    def read(self, script: str, here: Folders) -> FoldersAfter:
        if len(script) > LONGEST_SCRIPT or self._depth >= DEEPEST:
            raise OverflowError
        root = parse(script)
        if root.has_error or _MISREAD.search(script):
            self.found.append(unreadable("it cannot be parsed"))
        for name in list(self._variables):
            if _may_set(name, script):
                del self._variables[name]
        self._may_set_pwd |= _may_set("PWD", script)
        self._depth += 1
        outcome = self._walk(root, here)
        self._depth -= 1
        return outcome

    def _walk(self, node: Node, here: Folders, redirects: Sequence[Node] = ()) -> FoldersAfter:
        """The grammar hangs the last command's redirections on its whole list, so they are handed down."""
        if len(self.found) > MOST_ACTIONS:
            raise OverflowError
        parts = [child for child in node.named_children if child.type != "comment"]
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            return self._walk(body, here, [*(it for it in parts if it != body), *redirects])
        if node.type == "command":
            return self._command(parts, here, redirects)
        if node.type == "list" and len(parts) == 2:
            passed, failed = self._walk(parts[0], here)
            if any(child.type == "&&" for child in node.children):
                then = self._walk(parts[1], passed, redirects)
                return then[0], failed | then[1]
            otherwise = self._walk(parts[1], failed or here, redirects)
            return (passed | otherwise[0], otherwise[1]) if failed else (passed, passed)
        if node.type in ("pipeline", "negated_command"):
            ends = [self._walk(it, here, redirects if it == parts[-1] else ()) for it in parts]
            either = here.union(*ends[-1]) if ends else here
            return either, either
        for redirect in redirects:
            self._redirect(redirect, here)
        if node.type in _REDIRECTS:
            self._redirect(node, here)
            return here, here
        after = self._inside(node, parts, here)
        return after, after

    def _inside(self, node: Node, parts: list[Node], here: Folders) -> Folders:
        if node.type == "variable_assignment":
            self._run(self._words(node, here)[:1], here)
        elif node.type == "for_statement":
            values = [it for value in node.children_by_field_name("value") for it in self._words(value, here)]
            self._run([":", *values], here)
        if node.type == "command_substitution" and re.match(r"`.*\\", text_of(node), re.DOTALL):
            self.found.append(unreadable("it has escapes inside backticks"))
        if not node.children and node.type not in _INERT:
            self._no_substitution_in(text_of(node))
        now = here
        for part in parts:
            ends = frozenset.union(*self._walk(part, now))
            in_background = part.next_sibling is not None and part.next_sibling.type == "&"
            now = ends if node.type in (*_IN_ORDER, *_OWN_SHELL) and not in_background else now | ends
        if node.type in _OWN_SHELL:
            return here
        if node.type in _LOOPS and now != here and UNKNOWN not in here:  # The next round starts elsewhere.
            return self._inside(node, parts, now | {UNKNOWN})
        return now if len(now) <= _MOST_FOLDERS else frozenset([UNKNOWN])

    def _no_substitution_in(self, text: str) -> None:
        if _SUBSTITUTION.search(re.sub(r"\\.", "", text, flags=re.DOTALL)):
            self.found.append(unreadable("it has a substitution that cannot be parsed"))

    def _words(self, node: Node, here: Folders) -> list[str]:
        # With a space in it, an unquoted `$PWD` would be two words.
        is_known = len(here) == 1 and not self._may_set_pwd and not re.search(r"\s", min(here))
        return words_of(node, self._variables | ({"PWD": os.path.normpath(min(here))} if is_known else {}))

    def _command(self, parts: list[Node], here: Folders, redirects: Sequence[Node]) -> FoldersAfter:
        words: list[str] = []
        for part in (*parts, *redirects):
            if part.type in _REDIRECTS:
                words += self._redirect(part, here)
            else:
                self._walk(part, here)
                words += [] if part.type == "variable_assignment" else self._words(part, here)
        return self._run(words, here)

    def _run(self, words: Sequence[str], here: Folders, part_of: Sequence[str] = ()) -> FoldersAfter:
        if not words:
            return here, here
        if len(self.found) > MOST_ACTIONS:
            raise OverflowError
        if words[0] in ("cd", "pushd", "popd"):
            self.found.append(command(words, part_of))
            return self._change_folder(words, here)
        inner, ends = wrappers.unwrapped(words), here
        if not inner.transparent:
            self.found.append(command(words, part_of))
            for cwd in here:
                effects = programs.effects(words, cwd, self._place)
                self.found += (replace(it, part_of=tuple(part_of or words)) for it in effects)
        if inner.unreadable:
            self.found.append(unreadable(inner.unreadable))
        for other in inner.commands:
            ends = ends.union(*self._run(other, here, part_of))
        for other in inner.guesses:
            self._run(other, here, part_of or words)
        for script in inner.scripts:
            ends = ends.union(*self.read(script, here))
        return (ends, ends) if words[0] in wrappers.IN_THIS_SHELL else (here, here)

    def _change_folder(self, words: Sequence[str], here: Folders) -> FoldersAfter:
        given = [word for word in words[1:] if word != "--"] or [self._variables.get("HOME", UNKNOWN)]
        if words[0] == "popd" or len(given) > 1 or re.search(r"^[-+]|[\0*?\[]", given[0]):
            return frozenset([UNKNOWN]), here
        # Shells take `..` from the name that they came by, and fall back on the real folder.
        named = [os.path.join(cwd, given[0]) for cwd in here]
        there = {
            UNKNOWN if UNKNOWN in it else way(it)
            for it in named
            for way in (os.path.normpath, self._place.real)
        }
        return frozenset(there), frozenset() if all(map(self._place.is_folder, there)) else here

    def _redirect(self, node: Node, here: Folders) -> list[str]:
        """Returns the words after it, which belong to the command."""
        after = node.children_by_field_name("argument")
        quoted = any(
            it.type == "heredoc_start" and re.search(r"['\"\\]", text_of(it)) for it in node.children
        )
        for part in node.named_children:
            if part.type == "heredoc_body" and not quoted:
                self._no_substitution_in(re.sub(r"\$\(", "", text_of(part), count=_substitutions(part)))
            if not (part.type == "heredoc_body" and quoted):
                self._walk(part, here)
        if node.type == "file_redirect" and (targets := node.children_by_field_name("destination")):
            operator = next(child.type for child in node.children if not child.is_named)
            closes = operator.endswith("-")
            after = targets if closes else targets[1:]
            for path in (
                [] if closes or targets[0].type == "process_substitution" else self._words(targets[0], here)
            ):
                if host := re.match(r"/dev/(?:tcp|udp)/([^/]*)", path):
                    self.found.append(Action("network", host[1].lower()))
                elif not (operator.endswith("&") and re.fullmatch(r"\d+|-", path)):
                    for cwd in here:
                        self.found += self._place.touching("write" if ">" in operator else "read", path, cwd)
        return [word for part in after for word in self._words(part, here)]


def _may_set(name: str, script: str) -> bool:
    return bool(re.search(rf"(?<![$\w])(?<!\$\{{){name}\b", script))


def _substitutions(body: Node) -> int:
    """How many the grammar found. `re.sub` takes 0 for all, and a negative count for none."""
    return sum(text_of(it).count("$(") for it in body.named_children if it.type != "heredoc_content") or -1
