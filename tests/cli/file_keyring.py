"""A keyring backend that keeps each key in a file under $HERE."""

import os
import time
from pathlib import Path

from keyring.backend import KeyringBackend


class Files(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        if os.environ.get("LOCKED"):
            time.sleep(600)
        path = self._path(service, username)
        return path.read_text() if path.exists() else None

    def set_password(self, service, username, password):
        self._path(service, username).write_text(password)

    def delete_password(self, service, username):
        self._path(service, username).unlink()

    def _path(self, service, username):
        return Path(os.environ["HERE"], f"{service}.{username}")
