"""Keep secrets out of everything that parrot sends or stores."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

MASK = "[redacted]"
_SHORTEST = 8  # shorter values would mask ordinary words

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|AUTH|PAT|PASS)$|_KEY_\D",
    re.IGNORECASE,
)
_LOCATION_NAME = re.compile(r"_(FILE|PATH|DIR|SOCK|URL|PROVIDER)$")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,200}:)([^/\s@]{1,500})(?=@)")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]{1,700}@")
_TOKEN_FORMATS = re.compile(
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|pypi-AgE[\w-]{30,}"
    r"|\bsk-[\w-]{20,}|\bhf_[A-Za-z0-9]{30,}|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}"
    r"|\bxox[abeprs]-[\w-]{10,}|\beyJ[\w-]{8,4000}\.eyJ[\w-]{8,}\.[\w-]{8,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w+/=\s\\]*(?:-----END [A-Z ]{0,20}KEY-----)?"
)
_AUTH_HEADER = re.compile(r"(?i)(authorization['\"]?: *['\"]?(?:basic|bearer|token) +)[\w.+/=~-]+")
# A failed `juju add-secret` has its key=value arguments echoed in jubilant's error.
_JUJU_SECRET_LINE = re.compile(r"(?:add|update)-secret\b.*")
_ASSIGNED_VALUE = re.compile(r"(?<=\w=)(?:[^'\n]*(?=')|\S+)")


def is_secret_name(name: str) -> bool:
    """Return whether a variable of that name is likely to hold a secret."""
    return bool(_SECRET_NAME.search(name)) and not _LOCATION_NAME.search(name)


def without_logins(text: str) -> str:
    """Remove the user, password or token from every URL."""
    return _URL_LOGIN.sub("", text)


class Redactor:
    """A function that masks known secrets, their encoded forms and well-known token formats."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= _SHORTEST}
        self._known = sorted(forms, key=len, reverse=True)
        self._renamed: dict[str, str] = {}

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> Self:
        secrets = [value for name, value in environ.items() if is_secret_name(name)]
        secrets += [m[2] for value in environ.values() for m in _URL_PASSWORD.finditer(value)]
        return cls(secrets)

    def rename(self, folder: Path, shown: Path) -> None:
        """From now on, show the paths below a private folder as those that the user knows."""
        self._renamed |= {f"{folder}/": f"{shown}/".replace("//", "/"), str(folder): str(shown)}

    def __call__(self, text: str) -> str:
        for private, shown in self._renamed.items():
            text = text.replace(private, shown)
        text = _TOKEN_FORMATS.sub(MASK, text)
        for form in self._known:
            text = text.replace(form, MASK)
        text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
        text = _AUTH_HEADER.sub(rf"\1{MASK}", text)
        return _JUJU_SECRET_LINE.sub(lambda line: _ASSIGNED_VALUE.sub(MASK, line[0]), text)

    def deep(self, value: Any) -> Any:
        """Redact every string in JSON-like data."""
        if isinstance(value, str):
            return self(value)
        if isinstance(value, dict):
            return {key: self.deep(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.deep(item) for item in value]
        return value

    def secrets_in(self, text: str) -> set[str]:
        """Return what is certainly a secret, without the guesses that are safe only for masking."""
        return {form for form in self._known if form in text} | set(_TOKEN_FORMATS.findall(text))


def _forms(secret: str) -> Iterator[str]:
    """Yield the ways in which a secret may be written in a log."""
    secret = secret.strip()
    if len(secret) < _SHORTEST:
        return
    raw = secret.encode(errors="surrogateescape")
    yield from (secret, quote(raw, safe=""), repr(secret)[1:-1])
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= 16)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        # Inside a longer text, as in git's `x-access-token:TOKEN`, there are three alignments.
        for offset, skipped in enumerate((0, 2, 3)):
            yield encode(bytes(offset) + raw).decode()[skipped : (offset + len(raw)) * 8 // 6]
