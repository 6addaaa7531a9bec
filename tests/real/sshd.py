"""Debian's sshd on loopback, with keys and a HOME of its own. The benchmarks use it too."""

import contextlib
import getpass
import os
import socket
import subprocess
import time
from pathlib import Path

import psutil

SSHD = "/usr/sbin/sshd"


class Host:
    """`client` is a folder for PATH, whose `ssh` reads our config, as it would the user's. The host is `box`."""

    def __init__(self, folder: Path):
        self.folder, self.client, self.home = folder, folder / "client", folder / "home"
        self.sandboxes, self.known_hosts = self.home / ".cache/bernstein", folder / "known_hosts"
        for it in (self.client, self.home / "bin"):
            it.mkdir(parents=True)
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (self.home / ".profile").write_text('echo Welcome; PATH="$HOME/bin:$PATH"\n')
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            f"PidFile none\nStrictModes no\nPasswordAuthentication no\nPermitUserRC no\nSetEnv HOME={self.home}\n"
        )
        (folder / "config").write_text(
            f"Host box\nHostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\nIdentityFile {folder}/user\n"
            f"IdentitiesOnly yes\nUserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\n"
            "StrictHostKeyChecking no\nKexAlgorithms curve25519-sha256\n"
        )
        (self.client / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {folder}/config "$@"\n')
        (self.client / "ssh").chmod(0o755)
        self.trust("host")

    def trust(self, key):
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {(self.folder / f'{key}.pub').read_text()}")

    def start(self):
        if not os.getuid():
            os.makedirs("/run/sshd", exist_ok=True)
        with (self.folder / "log").open("ab") as log:
            self._server = subprocess.Popen([SSHD, "-De", "-f", self.folder / "sshd_config"], stderr=log)
        while True:
            assert self._server.poll() is None, (self.folder / "log").read_text()
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)

    def stop(self):
        """Breaks every connection too. What was started detached goes on."""
        if self._server.poll() is None:
            for process in (server := psutil.Process(self._server.pid), *server.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    if process.name().startswith("sshd"):
                        process.kill()
        self._server.wait()

    def left(self):
        return [path.name for path in self.sandboxes.glob("bernstein-*")]


@contextlib.contextmanager
def serving(folder: Path):
    host = Host(folder)
    host.start()
    try:
        yield host
    finally:
        host.stop()
