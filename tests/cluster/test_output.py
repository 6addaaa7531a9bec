"""A job's output on its way into the workflow's history."""

import random

import pytest

from bernstein.extras.cluster.worker import output


class Talker:
    def __init__(self):
        self.pieces = []

    def read(self, stream):
        return self.pieces.pop(0) if self.pieces and stream == "stdout" else b""


def heard(pieces, scrub=str):
    talker, messages = Talker(), []
    box = output.OutputBuffer(talker, scrub)
    for piece in pieces:
        talker.pieces.append(piece)
        messages += box.collect()
    return [text for _, text in messages + box.collect(last=True)]


@pytest.mark.parametrize("seed", range(20))
def test_a_key_is_masked_wherever_the_output_is_cut(seed):
    data = "é hunter2\n".encode() * 5 + b"hunter2"
    cuts = sorted(random.Random(seed).sample(range(1, len(data)), 9))
    pieces = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert "".join(heard(pieces, lambda line: line.replace("hunter2", "*"))) == "é *\n" * 5 + "*"


def test_of_a_flood_the_start_and_the_end_are_sent(monkeypatch):
    for name, size in (("MOST_BYTES", 1000), ("KEPT_OF_A_FLOOD", 100), ("MESSAGE_BYTES", 64)):
        monkeypatch.setattr(output, name, size)
    messages = heard([b"".join(b"%04d\n" % line for line in range(n, n + 50)) for n in range(0, 5000, 50)])
    start, _, rest = "".join(messages).partition("[")
    note, _, end = rest.partition("\n")
    assert (start[:5], end[-5:], max(map(len, messages))) == ("0000\n", "4999\n", 64)
    assert note == f"{25000 - len(start) - len(end)} bytes of output were skipped]"
    assert len(start + end) <= 1100


def test_a_talkative_job_stays_within_temporals_signals_for_a_day():
    assert sum(map(output.pause_after, range(9500))) > 24 * 3600
