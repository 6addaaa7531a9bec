"""The `cluster` settings, and the variables that fill them in."""

import pytest

from bernstein.errors import InputError
from bernstein.extras.cluster.settings import Cluster, resolve_settings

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
        ({"tls_server_name": "spiffe://test/temporal"}, "DNS name"),
    ],
)
def test_settings_that_cannot_work_are_refused(wrong, said, tmp_path):
    with pytest.raises(InputError, match=said) as raised:
        resolve_settings(Cluster(**SOUND | wrong), tmp_path, {})
    assert "hunter2" not in str(raised.value)


def test_variables_fill_in_what_is_not_set(tmp_path):
    (tmp_path / "ca.pem").touch()
    names = {"GIT_REMOTE": "depot/code.git", "POOL": "theirs", "TLS": "true", "TLS_CA": "~/ca.pem"}
    environment = {f"BERNSTEIN_CLUSTER_{name}": it for name, it in names.items()} | {"HOME": str(tmp_path)}
    link = resolve_settings(Cluster(address="[::1]:7233", pool="ours"), tmp_path, environment)
    assert (link.pool, link.tls, link.tls_ca) == ("ours", True, f"{tmp_path}/ca.pem")
    assert link.git_remote == f"{tmp_path}/depot/code.git"
    with pytest.raises(InputError, match="BERNSTEIN_CLUSTER_POOL"):
        resolve_settings(Cluster(**SOUND), tmp_path, {"BERNSTEIN_CLUSTER_POOL": "a/b"})
