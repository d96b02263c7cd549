"""What a run was asked to do. A green run imports this, so it has only the standard library."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from parrot._base.errors import SetupError
from parrot._base.text import one_line

CHECK_NAME = r"\w[\w.-]{0,99}"


class Collection(StrEnum):
    """A kind of check. Each kind has its own rules."""

    LINT = "lint"
    STATIC = "static"
    UNIT = "unit"
    ITEST = "itest"

    @property
    def tox_env(self) -> str:
        return "integration" if self is Collection.ITEST else self.value


class CommandCheck(NamedTuple):
    """A shell line that runs in a charm's folder, and is red if it exits with an error."""

    name: str
    command: str
    collection: Collection = Collection.LINT
    is_named: bool = True
    """False if parrot has found it by itself, and no person has asked for it."""


def title_of(env: str, command: str) -> str:
    """Return the words by which the user is told of a check. A tox env has no `command`."""
    return f"`{one_line(command, 100).replace('`', "'")}`" if command else f"tox -e {env}"


def env_name(given: str, collection: Collection) -> str:
    """Return the name of the check that a run is for: the given one, or the collection's own."""
    if not given:
        return collection.tox_env
    if collection is Collection.ITEST and given != collection.tox_env:
        raise SetupError("itest always runs the env integration; leave out the env")
    if not re.fullmatch(CHECK_NAME, given) or given == "ALL":
        raise SetupError(f"{given!r} is not the name of one tox env; run parrot once for each")
    return given


def variant(collection: Collection, suite: str, env: str) -> str:
    """Return what tells apart the checks of one collection, which each get a commit and a row."""
    return suite or ("" if env == collection.tox_env else env)


class Deliver(StrEnum):
    """A form in which a fix reaches the user."""

    PR = "pr"
    SUGGEST = "suggest"
    PATCH = "patch"
    LOCAL = "local"

    @classmethod
    def default(cls, environ: Mapping[str, str]) -> "Deliver":
        return cls.PR if under_actions(environ) else cls.LOCAL

    @property
    def is_to_a_forge(self) -> bool:
        return self in (Deliver.PR, Deliver.SUGGEST)


def under_actions(environ: Mapping[str, str]) -> bool:
    """Return whether this is a job of GitHub, Gitea or Forgejo Actions."""
    names = ("GITHUB_ACTIONS", "GITEA_ACTIONS", "FORGEJO_ACTIONS")
    return any(environ.get(name) == "true" for name in names)


class Signing(NamedTuple):
    """The signature and the sign-off that a repository may require of commits."""

    signature: bool = False
    sign_off: bool = False
