"""Providers' keys in the system keychain.

A file lists the variables that have a key, so that nobody else pays for asking. The keychain itself is
reached from a child process, which can be ended: a locked one may wait for ever on a dialog.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bernstein import plugins
from bernstein.errors import BernsteinError

FORMAT_VERSION = 1
UNATTENDED_SECONDS = 10.0
ATTENDED_SECONDS = 120.0
"""Long enough to type the keychain's password."""
SERVICE = "bernstein"


class KeychainError(BernsteinError):
    pass


def stored_keys(variables: Iterable[str], environment: Mapping[str, str]) -> dict[str, str]:
    """Keys for those variables that the environment lacks. A name may hold `*`.

    A keychain that cannot be read gives none, and `bernstein doctor` says why.
    """
    with contextlib.suppress(KeychainError):
        return Keychain(environment).read(variables)
    return {}


def connected(environment: Mapping[str, str]) -> list[str]:
    """The variables that have a key stored. The keychain is not opened."""
    with contextlib.suppress(KeychainError):
        return Keychain(environment).variables()
    return []


class Keychain:
    def __init__(self, environment: Mapping[str, str], timeout: float = UNATTENDED_SECONDS) -> None:
        self._environment, self._timeout = environment, timeout
        home = environment.get("HOME")
        folder = environment.get("XDG_CONFIG_HOME") or (home and f"{home}/.config")
        self._index = Path(folder, "bernstein", "keychain.json") if folder else None

    def variables(self) -> list[str]:
        """Those that have a key stored."""
        if self._index is None or not os.path.exists(self._index):
            return []
        try:
            index = json.loads(self._index.read_bytes())
            if index["version"] == FORMAT_VERSION:
                return [str(name) for name in index["variables"]]
        except (OSError, ValueError, LookupError, TypeError):
            raise KeychainError(
                f"{self._index} cannot be read. Delete it, and run `bernstein connect PROVIDER` again."
            ) from None
        raise KeychainError(f"{self._index} was written by another version of Bernstein. Upgrade to read it.")

    def read(self, patterns: Iterable[str]) -> dict[str, str]:
        patterns = tuple(patterns)
        wanted = [
            name
            for name in self.variables()
            if not self._environment.get(name) and any(fnmatchcase(name, pattern) for pattern in patterns)
        ]
        return self._ask({"get": wanted}) if wanted else {}

    def check(self) -> None:
        """Raises unless a key could be stored."""
        if self._index is None:
            raise KeychainError("HOME is not set, so stored keys could not be found again. Set it.")
        self.variables()
        self._ask({})

    def store(self, variables: Iterable[str], key: str) -> None:
        keys, known = dict.fromkeys(variables, key), self.variables()
        self._ask({"set": keys})
        self._list({*known, *keys})

    def remove(self, variables: Iterable[str]) -> list[str]:
        """Gives those that had a key."""
        known = self.variables()
        if found := [name for name in variables if name in known]:
            self._ask({"delete": found})
            self._list(set(known) - set(found))
        return found

    def _list(self, variables: set[str]) -> None:
        assert self._index
        self._index.parent.mkdir(parents=True, exist_ok=True)
        draft = self._index.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({"version": FORMAT_VERSION, "variables": sorted(variables)}) + "\n")
        draft.replace(self._index)

    def _ask(self, request: Mapping[str, object]) -> dict[str, str]:
        if advice := plugins.missing("keychain", "keyring"):
            raise KeychainError(advice)
        try:
            done = subprocess.run(
                [sys.executable, "-P", __file__],
                input=json.dumps(request).encode(),
                env=self._environment,
                capture_output=True,
                timeout=self._timeout,
                start_new_session=True,  # With no terminal, a backend cannot stop to ask for a password.
            )
            answer = json.loads(done.stdout.splitlines()[-1])
        except subprocess.TimeoutExpired:
            answer = {"error": f"it gave no answer in {self._timeout:g} s"}
        except (OSError, ValueError, IndexError):
            answer = {"error": "its backend crashed"}
        if "error" in answer:
            raise KeychainError(
                f"The system keychain cannot be used: {answer['error']}. "
                "Start or unlock it, or export the key's variable in your shell."
            )
        return dict(answer["keys"])


def _answer(request: dict[str, Any]) -> dict[str, object]:
    import keyring
    from keyring.backends import fail, null

    if isinstance(keyring.get_keyring(), fail.Keyring | null.Keyring):
        return {"error": "this machine has none, as is usual without a desktop"}
    for name, key in request.get("set", {}).items():
        keyring.set_password(SERVICE, name, key)
    for name in request.get("delete", ()):
        if keyring.get_password(SERVICE, name) is not None:
            keyring.delete_password(SERVICE, name)
    return {
        "keys": {name: key for name in request.get("get", ()) if (key := keyring.get_password(SERVICE, name))}
    }


def _main() -> None:
    """The child: one JSON request on standard input, and one answer on standard output."""
    try:
        result = _answer(json.load(sys.stdin))
    except Exception as error:  # Backends raise what they like, and their words could quote the key.
        result = {"error": f"it answered with {type(error).__name__}"}
    sys.stdout.write(f"\n{json.dumps(result)}\n")


if __name__ == "__main__":
    _main()
