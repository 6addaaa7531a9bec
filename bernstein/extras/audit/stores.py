"""Where evidence bundles are kept: a folder, or S3-compatible storage."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from bernstein import plugins
from bernstein.errors import BernsteinError, InputError
from bernstein.journal import layout
from bernstein.journal.disk import Folder

LARGEST_FILE = 256 << 20


class Store(Protocol):
    """Its methods block."""

    address: str

    def put(self, name: str, data: bytes) -> None: ...

    def get(self, name: str) -> bytes | None: ...


def is_remote(address: str) -> bool:
    return "://" in address


def check_address(address: str, endpoint: str | None = None) -> None:
    if not is_remote(address):
        return
    if not address.startswith("s3://") or not address.removeprefix("s3://").partition("/")[0]:
        raise InputError(f"Evidence is kept in a folder or at s3://BUCKET/PREFIX, and {address} is neither.")
    if endpoint and not endpoint.startswith(("http://", "https://")):
        raise InputError("audit.s3_endpoint must begin with http:// or https://.")
    if advice := plugins.missing("s3", "boto3"):
        raise InputError(f"Evidence is to be kept at {address}. {advice}")


def s3_url(endpoint: str | None, environment: Mapping[str, str]) -> str | None:
    """None for Amazon's own."""
    return endpoint or environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL")


def open_store(address: str, environment: Mapping[str, str], endpoint: str | None = None) -> Store:
    check_address(address, endpoint)
    return S3Store(address, environment, endpoint) if is_remote(address) else FolderStore(Path(address))


def read_file(path: Path) -> bytes:
    with open(path, "rb") as file:
        return _within_limit(file.read(LARGEST_FILE + 1), str(path))


def _within_limit(data: bytes, name: str) -> bytes:
    if len(data) > LARGEST_FILE:
        raise BernsteinError(f"{name} is larger than {LARGEST_FILE >> 20} MB, the most that is read.")
    return data


class FolderStore:
    def __init__(self, path: Path) -> None:
        self._folder, self.address = Folder(path, private=layout.FOLDER in path.parts), str(path)

    def put(self, name: str, data: bytes) -> None:
        self._folder.write(name, data)

    def get(self, name: str) -> bytes | None:
        path = self._folder.path / name
        return read_file(path) if path.is_file() else None


class S3Store:
    def __init__(self, address: str, environment: Mapping[str, str], endpoint: str | None) -> None:
        import boto3
        from botocore.config import Config

        self.address = address.rstrip("/")
        self._bucket, _, self._prefix = f"{self.address.removeprefix('s3://')}/".partition("/")
        get = environment.get
        with self._explained():
            session = boto3.Session(
                aws_access_key_id=get("AWS_ACCESS_KEY_ID"),
                aws_secret_access_key=get("AWS_SECRET_ACCESS_KEY"),
                aws_session_token=get("AWS_SESSION_TOKEN"),
                region_name=get("AWS_REGION") or get("AWS_DEFAULT_REGION"),
                profile_name=get("AWS_PROFILE"),
            )
            # Not every compatible server knows the newer checksums, and the manifest has our own.
            config = Config(
                connect_timeout=10,
                read_timeout=30,
                retries={"total_max_attempts": 3, "mode": "standard"},
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            )
            self._client = session.client("s3", endpoint_url=s3_url(endpoint, environment), config=config)

    def put(self, name: str, data: bytes) -> None:
        with self._explained():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=data)

    def get(self, name: str) -> bytes | None:
        with self._explained():
            try:
                body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"]
            except self._client.exceptions.NoSuchKey:
                return None
            with body:
                return _within_limit(body.read(LARGEST_FILE + 1), f"{self.address}/{name}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            raise BernsteinError(
                f"{self.address}: {str(error).rstrip('.')}. Check the bucket, the endpoint and the AWS_* variables."
            ) from None
