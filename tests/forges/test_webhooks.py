"""Telling a genuine webhook, and reading it."""

import base64
import hmac

from bernstein.extras.forges.clients.webhooks import CommentEvent, is_genuine, new_comment

SECRET = "made-up-webhook-secret"


def test_gitlab_is_known_by_its_secret_or_by_a_fresh_signature():
    key, body = b"made-up-signing-key", b"{}"
    secret = "whsec_" + base64.b64encode(key).decode()
    signature = base64.b64encode(hmac.digest(key, b"id.1000.{}", "sha256")).decode()
    signed = {
        "webhook-id": "id",
        "webhook-timestamp": "1000",
        "webhook-signature": f"v1,other v1,{signature}",
    }
    note = {"object_kind": "note", "project": {"path_with_namespace": "a/b"}, "merge_request": {"iid": 3}}

    assert is_genuine("gitlab", signed, body, secret, now=1100)
    assert is_genuine("gitlab", {"x-gitlab-token": SECRET}, body, SECRET, now=0)
    assert not is_genuine("gitlab", signed, body, secret, now=2000)
    assert not is_genuine("gitlab", signed, b"[]", secret, now=1100)
    assert not is_genuine("gitlab", {"x-gitlab-token": "é"}, body, SECRET, now=0)
    assert not is_genuine("github", {"x-gitlab-token": SECRET}, body, SECRET, now=0)
    assert new_comment("gitlab", note | {"object_attributes": {"id": 9, "note": "Hi"}}) == CommentEvent(
        "a/b", 3, True, 9, "Hi"
    )
    assert (
        new_comment("gitlab", note | {"object_attributes": {"id": 9, "note": "", "action": "update"}}) is None
    )
    assert new_comment("github", []) is None
