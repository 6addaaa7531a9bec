"""A user's checkout, workspaces of it, and packages that need no network."""

import io
import json
import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

import anyio

from bernstein.config.model import WorktreeSetup
from bernstein.environments.contract import Workspace
from bernstein.environments.installer import Installer

BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = '''"""Builds an editable wheel of src/, and writes a file beside the source as many backends do."""
import os, tomllib, zipfile

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    name, info = project["name"], project["name"] + "-1.0.dist-info"
    open(f"src/{name}/_built.py", "w").write("BUILT = True\\n")
    lines = [f"Requires-Dist: {each}" for each in project.get("dependencies", [])]
    for extra, listed in project.get("optional-dependencies", {}).items():
        lines += [f"Provides-Extra: {extra}", *(f"Requires-Dist: {r}; extra == '{extra}'" for r in listed)]
    files = {
        f"{name}.pth": os.path.abspath("src") + "\\n",
        f"{info}/METADATA": "\\n".join(["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0", *lines, ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{wheel_directory}/{name}-1.0-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-1.0-py3-none-any.whl"

build_wheel = build_editable
'''


def wheel(folder, name, version="1.0", requires=()):
    """It has one module, and a program of the same name that prints the prefix of its Python."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    required = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {
        f"{module}.py": f"import sys\nVERSION = '{version}'\ndef main():\n    print(sys.prefix)\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{required}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {module}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{module}-{version}-py3-none-any.whl", "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path


def tarball(name, version="1.0.0"):
    files = {
        "package.json": json.dumps({"name": name, "version": version, "bin": {name: "cli.js"}}),
        "index.js": f"module.exports = '{version}'\n",
        "cli.js": "#!/usr/bin/env node\nconsole.log(__dirname)\n",
    }
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def write(folder, files):
    """None deletes a file, and a dict is written as JSON."""
    for name, data in files.items():
        path = folder / name
        if data is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        data = json.dumps(data) if isinstance(data, dict) else data
        path.write_bytes(data if isinstance(data, bytes) else data.encode())


def snapshot(folder):
    files = (path for path in folder.rglob("*") if ".git" not in path.parts and not path.is_dir())
    return {path: path.lstat().st_ctime_ns for path in files}


class User:
    def __init__(self, root, path="/usr/bin:/bin"):
        self.root = root
        self.checkout = root / "checkout"
        self.cache = root / "cache"
        self.wheels = root / "wheels"
        self.commands = []
        """All that set-up has run."""
        self.variables = {
            "PATH": path,
            "HOME": str(root / "home"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(self.wheels),
            "npm_config_offline": "true",
        }
        for folder in (self.checkout, self.wheels, root / "home"):
            folder.mkdir(exist_ok=True)
        self.sh("git init -q; printf '.venv\\nnode_modules\\n_built.py\\n__pycache__\\n' >.git/info/exclude")
        self.start()

    def start(self, **setup):
        """A new run."""
        self.installer = Installer(self.checkout, self.cache, WorktreeSetup(**setup), self.variables)

    def sh(self, command, folder=None):
        done = _run(command, folder or self.checkout, self.variables)
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def commit(self, files=None):
        write(self.checkout, files or {})
        self.sh("git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty")

    def clone(self, name="one"):
        return Clone(self, name)


class Clone:
    """A workspace. Its index stands for the commit."""

    def __init__(self, user, name):
        self.user = user
        self.folder = user.root / "workspaces" / name / "project"
        self.record = self.folder.parent / "record.json"
        self.folder.mkdir(parents=True)
        self.git(f"clone -q {user.checkout} .")

    def git(self, arguments):
        return self.user.sh(f"git {arguments}", self.folder)

    def change(self, files):
        write(self.folder, files)
        self.git(f"add -A -- {' '.join(files)}")

    def run(self, command):
        return _run(command, self.folder, self.variables)

    def sh(self, command):
        done = self.run(command)
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def passes(self, command):
        return self.run(command).returncode == 0

    @property
    def variables(self):
        return self.user.installer.variables(self.folder, self.record, self.user.variables)

    @property
    def installed(self):
        return self.user.installer.installed(self.record)

    def untracked(self):
        return [path.rstrip("/") for path in self.git("ls-files -z -o --directory").split("\0") if path]

    async def shell(self, command, stdin):
        self.user.commands.append(command)
        done = await anyio.run_process(
            ["/bin/sh", "-c", command],
            cwd=self.folder,
            env=self.variables,
            stderr=subprocess.STDOUT,
            check=False,
        )
        return done.returncode, done.stdout.decode()

    def workspace(self):
        async def untracked():
            return self.untracked()

        async def restore():
            self.git("checkout-index -af")

        rows = (row.split("\t") for row in self.git("ls-files -z -s").split("\0") if row)
        tracked = {path: about.split()[1] for about, path in rows}
        return Workspace(self.folder, self.record, tracked, untracked, restore)

    async def prepare(self):
        return await self.user.installer.prepare(self.workspace(), self.shell)

    async def relock(self, *changed):
        await self.user.installer.relock(self.workspace(), changed, self.shell)

    def leads_to(self, other):
        """The installed links and text files that name this folder."""
        paths = [p for name in self.installed for p in (self.folder / name, *(self.folder / name).rglob("*"))]
        links = [path for path in paths if path.is_symlink() and path.resolve().is_relative_to(other)]
        files = [path for path in paths if path.is_file() and not path.is_symlink() and path.suffix != ".pyc"]
        return links + [path for path in files if os.fsencode(other) in path.read_bytes()]


def _run(command, folder: Path, variables):
    return subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=variables,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
