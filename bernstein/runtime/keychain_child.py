"""The process that talks to the keychain: one JSON request on standard input, one answer on standard output."""

import json
import sys
from typing import Any

SERVICE = "bernstein"


def answer(request: dict[str, Any]) -> dict[str, object]:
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


def main() -> None:
    try:
        result = answer(json.load(sys.stdin))
    except Exception as error:  # Backends raise what they like, and their words could quote the key.
        result = {"error": f"it answered with {type(error).__name__}"}
    sys.stdout.write(f"\n{json.dumps(result)}\n")


if __name__ == "__main__":
    main()
