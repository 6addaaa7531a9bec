"""The formats that machines exchange."""

import pytest

from bernstein.extras.cluster.errors import ClusterError
from bernstein.extras.cluster.messages import (
    ChannelMessage,
    JobRequest,
    JobResult,
    WorkerBridgeConfig,
    WorkerReport,
    WorkflowInput,
)


@pytest.mark.parametrize(
    ("sample", "read"),
    [
        (
            '"kind":"gate","settings":{},"text":"make","arguments":{},"seconds":9,"places":{}',
            JobRequest("gate", {}, "make", {}, 9),
        ),
        (
            '"id":"gate-1","capability":"gates","cluster":{},"git":"/g","request":{}',
            WorkerBridgeConfig("gate-1", "gates", {}, "/g", {}),
        ),
        ('"commit":"c0","queue":"q","seconds":9,"heartbeat_s":3', WorkflowInput("c0", "q", 9, 3)),
        (
            '"attempt":2,"worker":"w","started":false,"exited":false,"stdout":"a","stderr":"",'
            '"signals":{"A":null},"saved":null,"end":false',
            ChannelMessage(2, "w", stdout="a", signals={"A": None}),
        ),
        ('"code":0,"commit":"c0"', JobResult(0, "c0")),
        (
            '"worker":"w","problem":null,"agents":["a"],"programs":[],"variables":{},"warnings":[]',
            WorkerReport("w", None, ["a"]),
        ),
    ],
)
def test_version_one_of_each_format_is_read_and_no_other(sample, read):
    assert read.decode(b'{"version":1,%s}' % sample.encode()) == read
    with pytest.raises(ClusterError, match="different versions"):
        read.decode(b'{"version":2,%s}' % sample.encode())
