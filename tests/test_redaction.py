import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.redaction import MASK, Redactor, find_secrets, is_secret_name
from tests.gates.support import anthropic_key, noise, private_key

TOKENS = {
    "Anthropic key": anthropic_key,
    "OpenAI key": lambda seed: "sk-proj-" + noise(120, seed=seed),
    "GitHub token": lambda seed: "ghp_" + noise(36, seed=seed),
    "GitLab token": lambda seed: "glpat-" + noise(20, seed=seed),
    "AWS access key": lambda seed: "AKIA" + noise(16, string.ascii_uppercase + "234567", seed),
    "Google key": lambda seed: "AIza" + noise(35, seed=seed),
    "Slack token": lambda seed: "xoxb-" + "8273649172-9182736450-" + noise(24, seed=seed),
    "Stripe key": lambda seed: "sk_live_" + noise(24, seed=seed),
}


@pytest.mark.parametrize("kind", TOKENS)
def test_random_tokens_are_found(kind):
    for seed in range(200):
        token = TOKENS[kind](seed)
        [secret] = find_secrets(f"KEY={token} # pragma: allowlist secret")
        assert (secret.kind, secret.start, secret.end, secret.certain) == (kind, 4, 4 + len(token), True)


def test_a_random_key_that_happens_to_spell_a_placeholder_is_found():
    key = anthropic_key()
    assert find_secrets(key[:40] + "fake" + key[44:])


@pytest.mark.parametrize(
    "line",
    [
        "sk-ant-api03-" + "x" * 95,
        "sk-ant-api03-your-key-goes-here-please",
        "sk-ant-this-is-a-key-for-the-unit-tests",
        "sk-ant-api03-" + "abc123" * 16,
        "ghp_" + string.ascii_lowercase + string.digits,
        "AKIAIOSFODNN7EXAMPLE",
        "task-" + noise(40),
        "sha256 = '" + noise(64, "0123456789abcdef") + "'",
        "token = self.refresh_token_for_user2(name)",
        "password: ${DATABASE_PASSWORD_FROM_VAULT}",
        "postgres://postgres:postgres@localhost/db",
        "header = '-----BEGIN RSA PRIVATE KEY-----'",
        '{"input_tokens": 1234567890123456789}',
    ],
)
def test_placeholders_hashes_and_code_are_not_secrets(line):
    assert find_secrets(line) == []


@pytest.mark.parametrize(
    "template",
    [
        'İ api_key = "{}"',
        "DB_PASSWORD={}",
        'secret_key: str = "{}"',
        'api_key: str | None = "{}"',
        "const apiKey: string = '{}';",
        'const API_KEY: &str = "{}";',
        'var token string = "{}"',
        "Authorization: Bearer {}",
        "postgres://app:{}@db/x",
        '"token":"{}"',
    ],
)
def test_a_random_value_is_a_secret_by_its_surroundings(template):
    assert Redactor({})(template.format(noise(32))) == template.format(MASK)


def test_a_private_key_is_masked_whole_cut_short_escaped_or_line_by_line():
    redact, lines = Redactor({}), private_key().splitlines()
    assert redact(f"a\n{private_key()}\nb") == f"a\n{MASK}\nb"
    assert redact("\n".join(lines[:4])) == MASK
    assert json.loads(redact(json.dumps({"text": private_key() + "\n"}))) == {"text": MASK + "\n"}
    assert redact(lines[2] + "\n") == MASK + "\n"


def test_the_values_of_secret_variables_are_masked():
    redact = Redactor(
        {
            "MY_TOKEN": 'pla"in words',
            "SHORT_KEY": "1234",
            "HOME": "/home/someone",
            "DATABASE_URL": "postgres://app:hunter2hunter2@db/app",
        }
    )
    assert redact('pla"in words 1234 /home/someone hunter2hunter2') == f"{MASK} 1234 /home/someone {MASK}"
    assert redact(json.dumps('pla"in words')) == f'"{MASK}"'


def test_secret_names():
    secret = ["ANTHROPIC_API_KEY", "GH_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "npm_config__authToken"]
    plain = ["PWD", "PATH", "SSH_AUTH_SOCK", "GIT_AUTHOR_NAME", "MAX_THINKING_TOKENS", "AUDIT_KEY_PATH"]
    assert list(filter(is_secret_name, secret + plain)) == secret


@given(st.text(), st.text(), st.sampled_from(list(TOKENS.values())))
def test_redacted_json_is_json_without_the_token(before, after, make):
    token = make(0)
    redacted = Redactor({})(json.dumps({"text": f"{before}\n{token}\n{after}"}))
    assert token not in json.loads(redacted)["text"]


@pytest.mark.parametrize(
    "unit", ["a", "sk-", "sk-ant-", "token=", "://a:", "eyj", "xoxb-1-", "-----BEGIN PRIVATE KEY-----", "hf_"]
)
def test_a_huge_repetitive_line_is_scanned_to_its_end(unit):
    key = anthropic_key()
    assert key not in Redactor({})(unit * (500_000 // len(unit)) + " " + key)


@pytest.mark.parametrize("sign", "+- ")
def test_a_private_key_in_a_diff_is_masked_to_its_last_line(sign):
    lines = ["-----BEGIN PRIVATE KEY" + "-----", noise(64), noise(64), "Zq9w==", "-----END PRIVATE KEY-----"]
    masked = Redactor({})("".join(f"{sign}{line}\n" for line in lines) + " the next line\n")
    assert not any(line in masked for line in lines[1:4]) and masked.endswith("\n the next line\n")
