"""What needs no server: settings, formats, the signal mirror and the limits on output."""

import json
import random
from dataclasses import replace

import pytest

from bernstein.cluster import outbox
from bernstein.cluster.abilities import agents_on_offer, described
from bernstein.cluster.checks import survey_of
from bernstein.cluster.dispatch import for_workers
from bernstein.cluster.formats import Answer, Errand, Letter, Order, Result, Ticket
from bernstein.cluster.link import ClusterError, link_of
from bernstein.cluster.mirror import Mirror
from bernstein.config.cluster import Cluster
from bernstein.config.model import Settings
from bernstein.errors import BernsteinError, InputError
from bernstein_mailbox import SignalBox

SOUND = {"address": "temporal.test:7233", "git_remote": "git@git.test:code.git"}


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"address": "temporal.test"}, "HOST:PORT"),
        ({"address": "https://temporal.test:7233"}, "HOST:PORT"),
        ({"address": "temporal.test:99999"}, "HOST:PORT"),
        ({"git_remote": None}, "Set cluster.git_remote"),
        ({"git_remote": "--upload-pack=x"}, "Set cluster.git_remote"),
        ({"git_remote": "https://hunter2@git.test/code.git"}, "holds a login"),
        ({"tls_cert": "cert.pem"}, "go together"),
        ({"tls_ca": "ca.pem"}, "there is no file"),
    ],
)
def test_settings_that_cannot_work_are_refused(wrong, said, tmp_path):
    with pytest.raises(InputError, match=said) as raised:
        link_of(Cluster(**SOUND | wrong), tmp_path, {})
    assert "hunter2" not in str(raised.value)


def test_variables_fill_in_what_is_not_set(tmp_path):
    (tmp_path / "ca.pem").touch()
    names = {"GIT_REMOTE": "depot/code.git", "POOL": "theirs", "TLS": "true", "TLS_CA": "~/ca.pem"}
    environment = {f"BERNSTEIN_CLUSTER_{name}": it for name, it in names.items()} | {"HOME": str(tmp_path)}
    link = link_of(Cluster(address="[::1]:7233", pool="ours"), tmp_path, environment)
    assert (link.pool, link.tls, link.tls_ca) == ("ours", True, f"{tmp_path}/ca.pem")
    assert link.git_remote == f"{tmp_path}/depot/code.git"
    with pytest.raises(InputError, match="BERNSTEIN_CLUSTER_POOL"):
        link_of(Cluster(**SOUND), tmp_path, {"BERNSTEIN_CLUSTER_POOL": "a/b"})


@pytest.mark.parametrize(
    ("sample", "read"),
    [
        (
            '"kind":"gate","settings":{},"text":"make","request":{},"seconds":9,"places":{}',
            Order("gate", {}, "make", {}, 9),
        ),
        (
            '"id":"gate-1","skill":"gates","link":{},"git":"/g","order":{}',
            Errand("gate-1", "gates", {}, "/g", {}),
        ),
        ('"commit":"c0","queue":"q","seconds":9,"heartbeat_s":3', Ticket("c0", "q", 9, 3)),
        (
            '"attempt":2,"worker":"w","started":false,"exited":false,"stdout":"a","stderr":"",'
            '"signals":{"A":null},"saved":null,"end":false',
            Letter(2, "w", stdout="a", signals={"A": None}),
        ),
        ('"code":0,"commit":"c0"', Result(0, "c0")),
        (
            '"worker":"w","problem":null,"agents":["a"],"programs":[],"variables":{},"warnings":[]',
            Answer("w", None, ["a"]),
        ),
    ],
)
def test_version_one_of_each_format_is_read_and_no_other(sample, read):
    assert read.decode(b'{"version":1,%s}' % sample.encode()) == read
    with pytest.raises(ClusterError, match="different versions"):
        read.decode(b'{"version":2,%s}' % sample.encode())


def test_workers_are_sent_no_setting_that_they_do_not_need():
    servers = {name: {"command": name} for name in ("wanted", "private")}
    settings = Settings(mcp_servers=servers, notify={"webhook": "https://private.test"}, pass_env=("A",))
    sent = for_workers(settings, ["wanted"])
    assert "private" not in json.dumps([sent, for_workers(settings)])
    assert Settings(**sent) == Settings(mcp_servers={"wanted": servers["wanted"]}, pass_env=("A",))


def test_a_worker_names_its_variables_and_gives_no_key():
    said = described(
        {"A_API_KEY": "hunter2", "A_BASE_URL": "https://me:hunter2@llm.test:8/hunter2", "EMPTY": ""}
    )
    assert said == {"A_API_KEY": "set", "A_BASE_URL": "llm.test:8"}
    first = Answer("w1", agents=["claude"], variables=said)
    survey = survey_of([first, replace(first, agents=["codex"], variables={"A_BASE_URL": "other.test"})])
    assert survey.agents == {"claude", "codex"}
    assert "Workers differ in A_BASE_URL" in survey.warnings[0]


def test_a_worker_offers_only_agents_that_it_has(scratch):
    environment = {"PATH": f"{scratch.here}/bin"}
    offered = agents_on_offer((), environment)
    assert {"claude", "generic"} <= set(offered)
    assert "codex" not in offered
    assert agents_on_offer(["claude-code"], environment) == ["claude"]
    with pytest.raises(BernsteinError, match="codex is not installed"):
        agents_on_offer(["codex"], environment)


def test_signals_pass_once_and_a_late_removal_spares_a_newer_one(tmp_path):
    here, there = SignalBox(tmp_path / "here"), SignalBox(tmp_path / "there")
    ours, theirs = Mirror(here, unsent=["HEARTBEAT"]), Mirror(there, redact=str.upper)
    here.put("COMMAND", "first")
    here.put("HEARTBEAT")
    theirs.take(ours.changes())
    assert (there.names(), ours.changes(), theirs.changes()) == (["COMMAND"], {}, {})

    assert there.take("COMMAND") == "first"
    there.put("ASK-1", "a key")
    here.put("COMMAND", "second")
    ours.take(theirs.changes() | {"../outside": "x", ".hidden": "x"})
    assert (here.read("COMMAND"), here.take("ASK-1")) == ("second", "A KEY")
    assert ours.changes() == {"ASK-1": None, "COMMAND": "second"}
    assert not (tmp_path / "outside").exists()


class Talker:
    def __init__(self):
        self.pieces = []

    def read(self, stream):
        return self.pieces.pop(0) if self.pieces and stream == "stdout" else b""


def heard(pieces, scrub=str):
    talker, letters = Talker(), []
    box = outbox.Outbox(talker, scrub)
    for piece in pieces:
        talker.pieces.append(piece)
        letters += box.collect()
    return [text for _, text in letters + box.collect(last=True)]


@pytest.mark.parametrize("seed", range(20))
def test_a_key_is_masked_wherever_the_output_is_cut(seed):
    data = "é hunter2\n".encode() * 5 + b"hunter2"
    cuts = sorted(random.Random(seed).sample(range(1, len(data)), 9))
    pieces = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert "".join(heard(pieces, lambda line: line.replace("hunter2", "*"))) == "é *\n" * 5 + "*"


def test_of_a_flood_the_start_and_the_end_are_sent(monkeypatch):
    for name, size in (("MOST_BYTES", 1000), ("KEPT_OF_A_FLOOD", 100), ("LETTER_BYTES", 64)):
        monkeypatch.setattr(outbox, name, size)
    letters = heard([b"".join(b"%04d\n" % line for line in range(n, n + 50)) for n in range(0, 5000, 50)])
    start, _, rest = "".join(letters).partition("[")
    note, _, end = rest.partition("\n")
    assert (start[:5], end[-5:], max(map(len, letters))) == ("0000\n", "4999\n", 64)
    assert note == f"{25000 - len(start) - len(end)} bytes of output were skipped]"
    assert len(start + end) <= 1100


def test_a_talkative_job_stays_within_temporals_signals_for_a_day():
    assert sum(map(outbox.pause_after, range(9500))) > 24 * 3600
