"""Define what a cause is, and when two jobs have the same one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from parrot._base.text import one_line

_MAX_LINES = 8
_MAX_LENGTH = 300
# What differs between the jobs of a matrix, or between two runs of one job.
_VOLATILE = re.compile(
    r"""
      \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b0x[0-9a-f]+
    | \b(?=[a-f]{0,7}\d)[0-9a-f]{8,64}\b                      # a hash, or a Juju model's suffix
    | \btest(?:-[a-z0-9]{1,30}){1,8}\b                        # pytest-operator's Juju model
    | (?:--model|\ -m|\ model|namespace)['",=\ ]{1,4}[\w:/-]+
    | \b\d{4}-?\d\d-?\d\d(?:[T\ -][\d:.]+Z?)? | \b\d\d:\d\d:\d\d(?:\.\d+)?
    | \b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)? | \bport[=\ ]\d+
    | \b\d[\d.]{0,20}\ ?(?:ms|s|m|h|seconds?|minutes?)(?![a-z])(?:\d[\d.]{0,20}[ms]){0,2}
    | (?<=[a-z0-9])[/-]\d{1,3}\b(?![.\w]) | \b(?:machine|pid)[\ =]\d+   # a unit or a pod
    | /tmp/[^\s'"]+ | \btmp\w{8}\b | \.tox/[\w.-]+ | (?<=/python)3\.\d+
    | \b(?:amd64|arm64|s390x|ppc64el|x86_64|aarch64)\b | (?<=ubuntu[@-])\d\d\.\d\d
    | \[\S*\](?=\ fails:) | \bgithub-pr-\w+ | \ \(and\ \d+\ more\ tests?\)$
    """,
    re.VERBOSE,
)


class Kind(StrEnum):
    """What sort of thing went wrong. The value is how a comment words it."""

    FINDINGS = "a checker's findings"
    TESTS = "failing tests"
    DEPLOYMENT = "the deployment"
    BUILD = "packing"
    SET_UP = "the job's set-up"
    OUTAGE = "an outage"
    """The only transient kind, which running the same job again is likely to cure."""
    TIME_LIMIT = "the time limit"
    ANOTHER_JOB = "another job's failure"
    UNKNOWN = "not known"


@dataclass(frozen=True)
class Cause:
    kind: Kind
    summary: str
    """One line that names what went wrong."""
    lines: tuple[str, ...] = ()
    """The few lines of the log that matter."""

    @classmethod
    def brief(cls, kind: Kind, summary: str, lines: Iterable[str] = ()) -> Self:
        """Return a cause that is cut to fit a comment."""
        distinct = dict.fromkeys(filter(None, (one_line(line, _MAX_LENGTH) for line in lines)))
        return cls(kind, one_line(summary, _MAX_LENGTH), tuple(distinct)[:_MAX_LINES])

    @property
    def signature(self) -> str:
        """A text that is equal for two jobs that failed for one cause."""
        stable = _VOLATILE.sub("", self.summary)
        # Where a long summary was cut depends on the length of its volatile parts.
        return f"{self.kind} {stable[:150] if stable.endswith('...') else stable}"
