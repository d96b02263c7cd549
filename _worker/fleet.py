"""Read the fleet's settings: which repositories may be cloned, and the forge that has the token."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Self

from parrot._base.errors import SetupError
from parrot._base.settings import seconds
from parrot._delivery.hosts import Host

_HOST, _PATH = r"(?P<host>\w[\w.-]*(?::\d+)?)", r"(?P<path>[\w~][\w.~-]*(?:/[\w.~-]+)*)"
_NETWORK_URLS = (
    rf"(?P<scheme>https?)://{_HOST}/{_PATH}/*",
    rf"(?P<scheme>ssh)://(?:\w[\w.-]*@)?{_HOST}/{_PATH}/*",
    rf"(?P<scheme>)\w[\w.-]*@(?P<host>\w[\w.-]*):{_PATH}/*",
)


@dataclass(frozen=True)
class Address:
    """A repository's URL and its parts. A folder on this machine has no host."""

    url: str
    scheme: str
    host: str
    path: str

    @classmethod
    def parse(cls, url: str) -> Self:
        """Parse a URL, and refuse anything that git might read in another way."""
        if re.match(r"(?i)https?://[^/]*@|\w+://[^/]*:[^/]*@|\w+://.*\?", url):
            raise SetupError("a repository's URL must hold no credential; the worker has the token")
        page = re.fullmatch(r"(https?://.+/.+/.+)/pulls?/(\d+)(/.*)?", url)
        if page:
            raise SetupError(f"{url} is a pull request; give {page[1]} and --pr {page[2]}")
        if url.removeprefix("file://").startswith("/") and url.isprintable():
            return cls(url, "file", "", url.removeprefix("file://"))
        for pattern in _NETWORK_URLS:
            found = re.fullmatch(pattern, url, re.ASCII)
            if found and {".", ".."}.isdisjoint(found["path"].split("/")):
                path = found["path"].removesuffix(".git")
                return cls(url, found["scheme"] or "ssh", found["host"].lower(), path)
        raise SetupError(
            f"{url[:200]!r} is not a repository; give an https or ssh URL, or a folder"
        )

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name.removesuffix(".git").strip(".") or "charm"

    def is_under(self, pattern: str) -> bool:
        """Return whether the URL begins with the pattern.

        `*` stays within one part of the path. A pattern with no scheme matches every scheme.
        """
        scheme, _, rest = pattern.lower().rpartition("://")
        short = re.fullmatch(r"[\w.-]+@([^/:]+):(.*)", pattern.lower())
        if short:
            scheme, rest = "ssh", f"{short[1]}/{short[2]}"
        wanted = rest.rpartition("@")[2].rstrip("/").removesuffix(".git").split("/")
        parts = [self.host, *self.path.lower().split("/")]
        is_alike = len(wanted) <= len(parts) and all(map(fnmatchcase, parts, wanted))
        return is_alike and scheme in ("", self.scheme)


@dataclass(frozen=True)
class Fleet:
    """The settings that every worker of a queue shares."""

    environ: Mapping[str, str]
    """The worker's variables, with the forge named as the rest of parrot expects."""
    allowed: tuple[str, ...]
    """The patterns of the repositories that may be cloned."""
    forge: Host
    lease: float
    """The seconds without a heartbeat after which a claim lapses."""
    timeout: float
    """The seconds that healing one report may take."""

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        own_token = environ.get("GITEA_TOKEN") or environ.get("FORGEJO_TOKEN")
        server = environ.get("PARROT_FORGE_URL", "").strip() or environ.get("GITHUB_SERVER_URL", "")
        if own_token and not server:
            raise SetupError(
                "a token for Gitea or Forgejo is set; name its server in PARROT_FORGE_URL"
            )
        if server and not re.fullmatch(r"https?://[^@?\s]+", server):
            raise SetupError(
                "PARROT_FORGE_URL must be of the form https://HOST, with no credential"
            )
        chosen = {"GITHUB_SERVER_URL": server} | ({"GITEA_ACTIONS": "true"} if own_token else {})
        environ = {**environ, **chosen}
        forge = Host.from_environment(environ)
        return cls(
            environ,
            tuple(environ.get("PARROT_ALLOWED_REPOS", "").replace(",", " ").split()),
            replace(forge, token=forge.token.strip()),
            lease=seconds(environ, "PARROT_WORKER_LEASE", 60) or 60,
            timeout=seconds(environ, "PARROT_WORKER_TIMEOUT", 7200),
        )

    def allows(self, address: Address) -> bool:
        return not address.host or any(map(address.is_under, self.allowed))

    def require_allowed(self, address: Address) -> None:
        if not self.allows(address):
            raise SetupError(f"{address.url} is not covered by PARROT_ALLOWED_REPOS")

    def host_of(self, address: Address) -> Host:
        """Return a repository's host, which has the token only if it is the forge."""
        forge = self.forge
        name = forge.server.lower().partition("://")[2].split("/")[0].partition(":")[0]
        is_by_ssh = address.scheme == "ssh" and address.host.partition(":")[0] == name
        if is_by_ssh or (address.host and address.is_under(forge.server)):
            return replace(forge, repository="/".join(address.path.split("/")[-2:]))
        return replace(forge, repository=f"elsewhere/{address.name}", token="")

    def require_forge(self, address: Address) -> Host:
        if not self.forge.token:
            raise SetupError("there is no token for the forge; set GITHUB_TOKEN or GITEA_TOKEN")
        host = self.host_of(address)
        if not host.token:
            raise SetupError(f"{address.url} is not on {host.server} (PARROT_FORGE_URL)")
        return host
