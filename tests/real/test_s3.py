"""Evidence bundles against SeaweedFS, a real S3-compatible server that checks signatures."""

import contextlib
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from tests.audit.support import command

pytestmark = pytest.mark.real("seaweedfs")

WEED = Path(__file__).parents[2] / ".tools/seaweedfs/bin/weed"
LOGIN = {"AWS_ACCESS_KEY_ID": "made-up-id", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [it.getsockname()[1] for it in sockets]


@pytest.fixture
def server(scratch):
    if not os.environ.get("SEALED"):
        pytest.skip("real servers run only through tests/real/run.sh, which keeps them off the network")
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    (data := scratch.here / "weed").mkdir()
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.volumeSizeLimitMB=16", "-s3.port.iceberg=0"]
    flags += ["-master.telemetry=false"]
    with open(data / "log", "wb") as log:
        weed = subprocess.Popen(
            [WEED, "server", f"-dir={data}", "-s3", *flags],
            cwd=data,
            env=scratch.env | LOGIN,
            stdout=log,
            stderr=log,
        )
    url = f"http://127.0.0.1:{ports['s3.port']}"
    client = boto3.Session(*LOGIN.values()).client(
        "s3", "us-east-1", endpoint_url=url, config=Config(retries={"total_max_attempts": 1})
    )

    def is_ready():
        assert weed.poll() is None, (data / "log").read_text()
        with contextlib.suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="proof")
        with contextlib.suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket="proof", Key="ready", Body=b"x")

    try:
        scratch.until(is_ready)
        scratch.env |= LOGIN | {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": url}
        yield client
    finally:
        weed.kill()
        weed.wait()


def test_a_run_stores_its_bundle_and_a_stranger_verifies_it_there(scratch, server):
    url = scratch.env.pop("AWS_ENDPOINT_URL")
    scratch.init(gate="echo fine", audit={"evidence": "s3://proof/team a/", "s3_endpoint": url})
    scratch.task("a", "echo hello > a")
    report = scratch.run().report
    assert not [warning for warning in report["warnings"] if "evidence" in warning]
    scratch.env["AWS_ENDPOINT_URL"] = url
    prefix, away = f"team a/{report['run_id']}", scratch.here / "home"
    key = command(scratch, "audit", "key").out.strip()
    stored = server.list_objects_v2(Bucket="proof", Prefix=f"{prefix}/objects/")["Contents"]
    verified = scratch.cli("verify", f"s3://proof/{prefix}", "--key", key, cwd=away).out
    items = int(re.search(r"all (\d+) items match", verified)[1])
    assert items >= len(stored) >= 4  # Items with the same content are stored once.

    server.put_object(Bucket="proof", Key=stored[0]["Key"], Body=b"something else")
    assert "was changed" in command(scratch, "verify", f"s3://proof/{prefix}", expect=1, cwd=away).err
    command(scratch, "audit", "bundle")
    command(scratch, "verify", f"s3://proof/{prefix}")

    assert "not an evidence bundle" in command(scratch, "verify", "s3://proof/nothing", expect=1).err
    refused = command(scratch, "audit", "bundle", expect=1, AWS_SECRET_ACCESS_KEY="another-made-up-one").err
    assert "SignatureDoesNotMatch" in refused and "another-made-up-one" not in refused
