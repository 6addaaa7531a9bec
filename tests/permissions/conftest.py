from dataclasses import replace

import pytest

from bernstein.adapters import hook_program
from bernstein.config.permissions import Permissions
from bernstein.extras.permissions.actions import Place
from bernstein.extras.permissions.calls import read_call
from bernstein.extras.permissions.policy import PermissionPolicy
from bernstein.extras.permissions.remote import ReportedDisk

FILES = ("README.md", "src/app.py", "src/vendor/lib.py", "conf/.env", "docs/guide.md", "poetry.lock")


@pytest.fixture(scope="session")
def place(tmp_path_factory):
    root = tmp_path_factory.mktemp("permissions").resolve()
    home = root / "home"
    checkout = home / "repo"
    worktree = checkout / ".sdd/worktrees/agent-1"
    for name in FILES:
        (worktree / name).parent.mkdir(parents=True, exist_ok=True)
        (worktree / name).write_text("text\n")
    for name, target in {"to-checkout": checkout, "to-env": "conf/.env", "src/to-docs": "../docs"}.items():
        (worktree / name).symlink_to(target)
    (root / "tmp").mkdir()
    variables = {"HOME": str(home), "TMPDIR": str(root / "tmp"), "BERNSTEIN_COMMAND": "/opt/bin/bernstein"}
    own = (str(checkout / ".sdd/runtime" / name / "a.1") for name in ("signals", "jobs"))
    return Place(str(worktree), str(checkout), str(home), *own, (str(root / "tmp"),), (), variables, FILES)


@pytest.fixture(scope="session")
def verdict(place):
    """Nothing is ever run: a call is only judged. It is a shell command, or a tool and its arguments.

    Each is judged twice: from the disk, and from what a hook would report of it. The two must agree.
    """

    def judged(call, *, has_earned=False, read_only=False, **settings):
        tool, arguments = ("Bash", {"command": call}) if isinstance(call, str) else call

        def at(place):
            judge = PermissionPolicy(Permissions(**settings), place, earned=has_earned, read_only=read_only)
            return judge(read_call(tool, arguments, "", place).actions)

        seen = []
        while True:
            disk = ReportedDisk(seen)
            from_afar = at(replace(place, look_up=disk))
            if not disk.missing:
                break
            seen += [(kind, path, hook_program.look_up(kind, path)) for kind, path in disk.missing]
        found = at(place)
        assert (from_afar.behavior, set(from_afar.parts)) == (found.behavior, set(found.parts))
        return found

    return judged
