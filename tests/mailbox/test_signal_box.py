import os

import pytest

from bernstein_mailbox import SignalBox


def test_put_read_take(tmp_path):
    box = SignalBox(tmp_path / "not" / "yet")
    assert (box.names(), box.read("A"), box.take("A"), box.modified("A")) == ([], None, None, None)
    box.put("B", "old")
    box.put("B", "café")
    box.put("A")
    assert box.names() == ["A", "B"]
    assert (box.read("A"), box.read("B")) == ("", "café")
    assert box.modified("B") == (box.folder / "B").stat().st_mtime
    assert (box.take("B"), box.take("B")) == ("café", None)
    assert os.listdir(box.folder) == ["A"]


def test_put_replaces_the_file_instead_of_rewriting_it(tmp_path):
    box = SignalBox(tmp_path)
    box.put("A", "old")
    with (tmp_path / "A").open() as reader:
        box.put("A", "new")
        assert reader.read() == "old"


def test_temporary_files_are_not_listed(tmp_path):
    (tmp_path / ".half-written.tmp").touch()
    assert SignalBox(tmp_path).names() == []


@pytest.mark.parametrize("name", ["", ".", "..", "../out", "a/b", "a\0b", ".hidden"])
@pytest.mark.parametrize("method", ["put", "read", "take", "modified"])
def test_names_stay_in_the_folder(tmp_path, name, method):
    with pytest.raises(ValueError, match="plain file name"):
        getattr(SignalBox(tmp_path / "box"), method)(name)


def test_reads_are_bounded_and_tolerate_invalid_utf8(tmp_path):
    (tmp_path / "A").write_bytes(b"a\xffbcdef")
    assert SignalBox(tmp_path, max_bytes=3).take("A") == "a\ufffdb"


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("../outside", path)])
def test_only_regular_files_are_signals(tmp_path, make):
    (tmp_path / "outside").write_text("private")
    box = SignalBox(tmp_path / "box")
    box.folder.mkdir()
    make(box.folder / "A")
    assert (box.names(), box.read("A"), box.take("A"), box.modified("A")) == ([], None, None, None)
