"""A public address for a loopback port, from another's program, which is started again whenever it ends."""

import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn
from urllib.parse import quote, urlsplit

import anyio
from anyio.abc import TaskStatus

from bernstein.errors import BernsteinError, InputError
from bernstein.extras.preview.tied_jobs import NO_DEADLINE
from bernstein.process import command
from bernstein.process.jobs import Jobs, JobSpec

Use = Literal["preview", "dashboard"]
START_SECONDS, LONGEST_PAUSE, KEPT_OUTPUT = 60, 30, 16 << 10
_SSH_OPTIONS = (
    "BatchMode=yes", "StrictHostKeyChecking=yes", "ExitOnForwardFailure=yes", "ControlPath=none", "ForwardAgent=no",
    "ForwardX11=no", "ServerAliveInterval=15", "ServerAliveCountMax=3", "ConnectTimeout=20",
)  # fmt: skip


@dataclass(frozen=True)
class _Program:
    argv: list[str]
    ready: str
    """What it prints once it is up."""
    address: str = r"\1"
    """Filled in from that."""


class Tunnel:
    def __init__(self, kind: str, url: str | None, use: Use, environment: Mapping[str, str]) -> None:
        """Raises unless it could be started."""
        self._ssh = re.fullmatch(r"ssh:(\w[\w.@-]*)(?::(\d{1,5}))?", kind)
        self._kind, self._use, self._environment = kind.partition(":")[0], use, environment
        self._url = url and url.rstrip("/").lower()
        if not self._ssh and kind not in ("cloudflared", "ngrok", "tailscale"):
            raise InputError(
                f"There is no tunnel {kind!r}. Use cloudflared, ngrok, tailscale or ssh:HOST[:PORT]."
            )
        if self._url and not re.fullmatch(r"https?://[\w.-]+(:\d+)?", self._url):
            raise InputError("--tunnel-url takes an address with no path, such as https://demo.example.com.")
        if self._url and not (kind == "ngrok" or (self._ssh and self._ssh[2])):
            raise InputError(
                "--tunnel-url goes with ngrok or ssh:HOST:PORT. Other tunnels choose their address."
            )
        if not shutil.which(self._kind, path=environment.get("PATH")):
            raise BernsteinError(f"`{self._kind}` is not on PATH. Install it, or choose another tunnel.")

    async def keep_open(
        self,
        jobs: Jobs,
        port: int,
        on_address: Callable[[str], None],
        warn: Callable[[str], None],
        *,
        task_status: TaskStatus[None],
    ) -> NoReturn:
        """It has started once there is an address. Until then, the program's end is an error."""
        program, address, pause = await self._program(port), "", 0.5
        spec = JobSpec(
            program.argv, Path("/"), self._environment, NO_DEADLINE, merge_output=True, users_own=True
        )
        while True:
            job, said, is_up = jobs.start("tunnel", spec), "", False
            began = anyio.current_time()
            while job.alive and (is_up or anyio.current_time() < began + START_SECONDS):
                with anyio.move_on_after(2 if is_up else 0.1):
                    await job.wait()
                said = (said + job.read("stdout").decode(errors="replace"))[-KEPT_OUTPUT:]
                if not is_up and job.alive and (found := re.search(program.ready, said)):
                    is_up, before, address = True, address, self._url or found.expand(program.address)
                    self._keep_to_one_use(address)
                    if address != before:
                        on_address(address)
                        if address.startswith("http:"):
                            warn(f"{address} is not encrypted, so others on the way can read its keys.")
                    if not before:
                        task_status.started()
            said += job.read("stdout").decode(errors="replace")
            await jobs.remove("tunnel")
            last = "\n".join([it for it in said.splitlines() if it and not it.startswith("debug1:")][-6:])
            if not address:
                raise BernsteinError(f"{self._kind} gave no public address.\n{last}".strip())
            pause = 1 if anyio.current_time() > began + 2 * START_SECONDS else min(2 * pause, LONGEST_PAUSE)
            warn(f"The {self._kind} tunnel ended, and starts again in {pause:g} s.\n{last}".strip())
            await anyio.sleep(pause)

    async def _program(self, port: int) -> _Program:
        local = f"http://127.0.0.1:{port}"
        if self._ssh:
            return await self._through_ssh(self._ssh[1], int(self._ssh[2] or 0), port)
        if self._kind == "cloudflared":
            argv = ["cloudflared", "tunnel", "--no-autoupdate", "--url", local]
            return _Program(argv, r"\| +(https://[\w-]+\.trycloudflare\.com)\s")
        if self._kind == "ngrok":
            # Its inspector would show every request, with its keys, to any program on this machine.
            argv = ["ngrok", "http", local, "--log=stdout", "--log-format=logfmt", "--inspect=false"]
            argv += [f"--url={self._url}"] if self._url else []
            return _Program(argv, r'msg="started tunnel".* url=(https://[\w.-]+)\s')
        argv = ["tailscale", "funnel", f"--https={443 if self._use == 'dashboard' else 8443}", local]
        return _Program(argv, r"Available on the internet:\s+(https://[\w.:-]+)/?\s")

    async def _through_ssh(self, host: str, remote: int, port: int) -> _Program:
        asked = await command.run(["ssh", "-G", "--", host], cwd=Path("/"), env=self._environment, timeout=20)
        named = re.search(r"(?m)^hostname ([\w.:-]+)$", asked.stdout.decode(errors="replace"))
        name = named[1] if named else host.rpartition("@")[2]
        forward = f"{'localhost' if self._url else '*'}:{remote}:127.0.0.1:{port}"
        argv = ["ssh", "-v", "-N", *(f"-o{it}" for it in _SSH_OPTIONS), "-R", forward, "--", host]
        ready = (
            rf"remote forward success for: listen \S*?({remote})," if remote else r"Allocated port (\d+) for"
        )
        return _Program(argv, ready, rf"http://{f'[{name}]' if ':' in name else name}:\1")

    def _keep_to_one_use(self, address: str) -> None:
        """A browser keeps the dashboard's token under its address, where a later preview's code could read it."""
        home = Path(self._environment.get("HOME", ""), ".local/state")
        folder = Path(self._environment.get("XDG_STATE_HOME") or home, "bernstein/tunnels")
        url = urlsplit(address)
        note = folder / quote(f"{url.hostname}:{url.port or (443 if url.scheme == 'https' else 80)}")
        if note.exists() and (earlier := note.read_text()) != self._use:
            raise BernsteinError(
                f"{address} has served a {earlier}, and a preview must never share an address with a dashboard. "
                "Choose another port, tunnel or --tunnel-url."
            )
        folder.mkdir(parents=True, exist_ok=True)
        note.write_text(self._use)
