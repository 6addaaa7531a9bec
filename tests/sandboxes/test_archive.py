import io
import os
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bernstein.sandboxes import archive
from bernstein.sandboxes.contract import SandboxError

_ENTRIES = st.one_of(st.binary(max_size=2), st.sampled_from(["a", "..", "../outside"]))
_NAMES = st.sampled_from(["a", "b", "é\n"])
TREES = st.dictionaries(
    _NAMES, st.recursive(_ENTRIES, lambda inner: st.dictionaries(_NAMES, inner), max_leaves=4)
)


def plant(folder, tree):
    """Bytes are a file, and text is a link."""
    folder.mkdir()
    for name, it in tree.items():
        {dict: plant, bytes: Path.write_bytes, str: Path.symlink_to}[type(it)](folder / name, it)


def as_it_is(_, data):
    return data


def packed(folder):
    return archive.pack(archive.read(folder, as_it_is))


def probe(path):
    if path.is_symlink():
        return os.readlink(path)
    return {it.name: probe(it) for it in path.iterdir()} if path.is_dir() else path.read_bytes()


@settings(max_examples=25)
@given(TREES, TREES)
def test_any_tree_becomes_any_other_and_nothing_else_changes(before, after):
    with tempfile.TemporaryDirectory() as temporary:
        top, outside = Path(temporary, "top"), {"a": b"mine"}
        plant(top, {"here": before | {".git": b"link"}, "there": after, "outside": outside})
        archive.mirror(packed(top / "there"), top / "here", as_it_is)
        assert probe(top) == {"here": after | {".git": b"link"}, "there": after, "outside": outside}


def test_a_crafted_archive_writes_only_inside_and_never_to_git(tmp_path):
    plant(tmp_path / "top", {"work": {".git": b"link"}, "outside": {}})
    outside, buffer = tmp_path / "top/outside", io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as crafted:
        for name in (
            "link",
            "link/through",
            "../outside/up",
            f"{outside}/absolute",
            ".git",
            "sub/.GIT/config",
            "pipe",
        ):
            member = tarfile.TarInfo(name)
            member.type = {"link": tarfile.SYMTYPE, "pipe": tarfile.FIFOTYPE}.get(name, tarfile.REGTYPE)
            member.linkname, member.mode = str(outside), 0o4755
            crafted.addfile(member)

    archive.mirror(buffer.getvalue(), tmp_path / "top/work", as_it_is)
    (outside / "mine").touch()
    (tmp_path / "top/work/out").symlink_to(outside)
    paths = ["../outside/mine", f"{outside}/mine", "out/mine", ".git", ".", "\0", "out"]
    archive.mirror(
        archive.pack({}), tmp_path / "top/work", as_it_is, paths, [f"{it}/new" for it in paths[:2]]
    )
    (outside / "mine").unlink()

    assert probe(tmp_path / "top") == {"work": {".git": b"link", "link": {"through": b""}}, "outside": {}}
    assert (tmp_path / "top/work/link/through").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize("kept", [0, 600, 1024, 1536])
def test_an_archive_that_was_cut_short_deletes_nothing(tmp_path, kept):
    tree = {"a": b"1", "b": b"2"}
    plant(tmp_path / "work", tree)
    with pytest.raises(SandboxError, match="damaged"):
        archive.mirror(packed(tmp_path / "work")[:kept], tmp_path / "work", as_it_is)
    assert probe(tmp_path / "work") == tree
