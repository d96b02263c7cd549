import base64
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parrot._base.redact import MASK, Redactor
from parrot._base.text import clip

SECRETS = st.text(string.ascii_letters + string.digits + "+/=_-!é", min_size=12, max_size=60)


@given(SECRETS, st.text(max_size=20), st.text(max_size=20))
def test_no_known_secret_survives_in_any_form(secret, before, after):
    redact, text = Redactor.from_environment({"MY_API_KEY": secret}), before + secret + after
    assert secret not in redact(text)
    assert quote(secret, safe="") not in redact(quote(text, safe=""))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        assert MASK in redact(encode(text.encode()).decode())


@given(st.integers(60, 200), st.integers(0, 150))
def test_cutting_a_text_never_leaves_half_of_a_word(limit, position):
    text = "a " * position + "SECRETSECRETSECRET " + "b " * (150 - position)
    assert set(clip(text, limit).split()) <= {
        "a",
        "b",
        "SECRETSECRETSECRET",
        "[...",
        "characters",
        "cut",
        "...]",
    } | {str(n) for n in range(400)}


@pytest.mark.parametrize(
    "text",
    [
        f"ghp_{'x' * 30}hidden",
        f"sk-ant-api03-{'x' * 20}hidden",
        "https://user:hidden@example.com/",
        "Authorization: Bearer hidden",
        "-----BEGIN RSA PRIVATE KEY-----\nhidden\n-----END RSA PRIVATE KEY-----",
        "Command '['juju', 'add-secret', 'vpn', 'private-key=is hidden']' returned 1",
        "cli: juju add-secret vpn key=hidden",
    ],
)
def test_well_known_formats_are_masked(text):
    assert "hidden" not in Redactor()(text)


def test_ordinary_values_are_left_alone():
    environ = {
        "GIT_AUTHOR_NAME": "Some Author",
        "SSH_AUTH_SOCK": "/run/agent",
        "GIT_CONFIG_KEY_0": "core.editor",
        "A_TOKEN": "true",
    }
    text = " ".join(environ.values())
    assert Redactor.from_environment(environ)(text) == text
