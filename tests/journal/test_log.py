import copy

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.core import events as ev
from bernstein.core.values import FailureKind
from bernstein.journal import chain, codec, feed, head, layout
from bernstein.journal.chain import BrokenChain
from bernstein.journal.checkpoint import Position
from bernstein.journal.disk import Folder
from bernstein.journal.feed import Feed
from bernstein.journal.log import Follower, Journal, Reader, verify
from tests.core.driver import Driver, task

KEY = b"k" * 64


def played(tasks=3):
    run = Driver(*(task(f"é{n}") for n in range(tasks)), max_agents=2)
    run.end("é0", cost=0.5)
    run.reject("é0", FailureKind.GATE)
    run.order()
    return run


def written(folder, run):
    journal = Journal(Folder(folder), KEY)
    journal.state = run.state
    anyio.run(journal.append, run.log)
    return journal


class Sample:
    def __init__(self, folder):
        self._disk = Folder(folder)
        self._files = {name: (folder / name).read_bytes() for name in (layout.LOG, layout.HEAD)}

    def afresh(self):
        for name, data in self._files.items():
            self._disk.write(name, data)
        return self._disk, self._files[layout.LOG]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journal")
    written(folder, played())
    return Sample(folder)


def test_reading_the_journal_gives_the_state_that_wrote_it(tmp_path):
    run = played()
    written(tmp_path, run)
    assert Follower(Folder(tmp_path), KEY).state == run.state


@given(st.data())
def test_any_changed_byte_is_caught_at_its_line(sample, data):
    disk, original = sample.afresh()
    at = data.draw(st.integers(0, len(original) - 1))
    byte = data.draw(st.integers(0, 255).filter(lambda byte: byte != original[at]))
    disk.write(layout.LOG, original[:at] + bytes([byte]) + original[at + 1 :])
    with pytest.raises(BrokenChain) as caught:
        verify(disk, KEY)
    assert caught.value.line == original[:at].count(b"\n") + 1


@pytest.mark.parametrize(
    ("order", "words"), [([0, 2], "removed or moved"), ([0, 2, 1], "removed or moved"), ([0, 0], "inserted")]
)
def test_removed_moved_and_inserted_lines_are_named(sample, order, words):
    disk, original = sample.afresh()
    lines = original.splitlines(keepends=True)
    disk.write(layout.LOG, b"".join(lines[number] for number in order))
    with pytest.raises(BrokenChain, match=f"audit.log:2: .*{words}"):
        verify(disk, KEY)


@given(st.data())
def test_a_log_torn_anywhere_opens_at_its_last_whole_decision(sample, data):
    disk, original = sample.afresh()
    disk.write(layout.LOG, original[: data.draw(st.integers(0, len(original)))])
    head.save(disk, KEY, Position())  # The crash came before the head could follow.
    verify(disk, KEY)
    journal = Journal(disk, KEY)
    kept = (disk.path / layout.LOG).read_bytes()
    assert original.startswith(kept) and len(kept) == journal.position.offset
    assert not kept or b'"more":true' not in kept.splitlines()[-1]


@given(st.data())
def test_a_log_cut_anywhere_is_caught_by_its_head_and_left_as_it_is(sample, data):
    disk, original = sample.afresh()
    cut = original[: data.draw(st.integers(0, len(original) - 1))]
    disk.write(layout.LOG, cut)
    with pytest.raises(BrokenChain, match="the log ends here") as caught:
        verify(disk, KEY)
    assert caught.value.line == cut.count(b"\n") + 1
    with pytest.raises(BrokenChain):
        Journal(disk, KEY)
    assert (disk.path / layout.LOG).read_bytes() == cut


@pytest.mark.parametrize("harm", [None, b"", b'"seq":1'])
def test_a_head_that_is_gone_or_edited_breaks_the_chain(sample, harm):
    disk, _ = sample.afresh()
    file = disk.path / layout.HEAD
    signed = file.read_bytes()
    file.unlink()
    if harm is not None:
        file.write_bytes(harm and signed.replace(b'"seq":', harm, 1))
    for check in (verify, Journal):
        with pytest.raises(BrokenChain, match=r"^\.sdd/audit\.head: "):
            check(disk, KEY)


def test_another_chain_of_the_same_key_does_not_fit_the_head(sample, tmp_path):
    disk, _ = sample.afresh()
    written(tmp_path, played(4))
    disk.write(layout.LOG, (tmp_path / layout.LOG).read_bytes())
    with pytest.raises(BrokenChain, match="not the record that the signed head names"):
        verify(disk, KEY)


@pytest.mark.parametrize("lives", range(7))
def test_a_crash_between_any_two_writes_is_not_tampering(tmp_path, lives):
    class Dying(Folder):
        def write(self, name, data):
            self.live()
            super().write(name, data)

        def append(self, name, data):
            self.live()
            super().append(name, data)

        def live(self):
            nonlocal lives
            if (lives := lives - 1) < 0:
                raise InterruptedError

    journal = Journal(Dying(tmp_path), KEY)
    with pytest.raises(InterruptedError):
        for entry in played().log:
            anyio.run(journal.append, [entry])
    assert verify(Folder(tmp_path), KEY) == Journal(Folder(tmp_path), KEY).position.seq


def test_a_head_of_version_1_is_read(tmp_path):
    start = '"run_start":{"offset":10,"seq":1,"head":"a","run_start":null}'
    body = f'{{"version":1,"position":{{"offset":90,"seq":7,"head":"b",{start}}}}}'.encode()
    (tmp_path / layout.HEAD).write_bytes(chain.seal(KEY, b"head", body)[0])
    assert head.load(Folder(tmp_path), KEY) == Position(90, 7, "b", Position(10, 1, "a"))


def test_a_checkpoint_gives_the_same_state_and_hides_no_edit_before_it(tmp_path):
    run, disk = played(60), Folder(tmp_path)
    written(tmp_path, run).checkpoint(closing=True)
    reopened = Journal(disk, KEY)
    assert reopened.checkpointed and reopened.state == run.state

    disk.write(layout.LOG, (tmp_path / layout.LOG).read_bytes().replace(b"claude", b"clause", 1))
    with pytest.raises(BrokenChain, match=r"audit\.log:1:"):
        Journal(disk, KEY)


def test_the_latest_run_can_be_read_without_past_landings_and_forged_ones_are_ignored(tmp_path):
    run, disk = played(60), Folder(tmp_path)
    written(tmp_path, run).checkpoint(closing=True)
    brief = Follower(disk, KEY, landings=False)
    assert brief.checkpointed and brief.state.run == run.state.run
    assert run.state.landed and not brief.state.landed

    first, landings = (tmp_path / layout.CHECKPOINT).read_bytes().splitlines(keepends=True)
    for forged in (b"", landings.replace(b'"title":"', b'"title":"x')):
        disk.write(layout.CHECKPOINT, first + forged)
        whole = Follower(disk, KEY)
        assert not whole.checkpointed and whole.state == run.state


def test_a_forged_checkpoint_is_ignored(tmp_path):
    run, disk = played(60), Folder(tmp_path)
    written(tmp_path, run).checkpoint(closing=True)
    disk.write(
        layout.CHECKPOINT, (tmp_path / layout.CHECKPOINT).read_bytes().replace(b"succeeded", b"failed")
    )
    assert Follower(disk, KEY).state == run.state


def test_a_newer_format_is_refused_by_name(tmp_path):
    disk = Folder(tmp_path)
    disk.write(layout.LOG, chain.seal(KEY, chain.GENESIS, b'{"v":99,"seq":1}')[0])
    with pytest.raises(codec.NewerFormat):
        Follower(disk, KEY)


def test_the_key_is_private_and_can_live_elsewhere(tmp_path):
    elsewhere = tmp_path / "keys/audit"
    key = chain.load_key(tmp_path, {"BERNSTEIN_AUDIT_KEY_PATH": str(elsewhere)})
    assert elsewhere.stat().st_mode & 0o777 == 0o600 and not (tmp_path / layout.KEY).exists()
    assert chain.load_key(tmp_path, {"BERNSTEIN_AUDIT_KEY_PATH": str(elsewhere)}) == key


@pytest.mark.anyio
async def test_a_reader_that_falls_behind_the_feed_misses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "REMEMBERED", 5)
    disk = Folder(tmp_path)
    journal = Journal(disk, KEY)
    live = Feed(disk, KEY, copy.copy(journal.position))
    for entry in played().log:
        live.publish(await journal.append([entry]), journal.position.seq)
    live.close()
    records = [record async for record in live.cursor()]
    assert records == list(Reader(disk, KEY).records()) and isinstance(records[-1].event, ev.RunEnded)
