"""Decide whether an error is an outage, which running the job again is likely to cure."""

import functools
import re

from parrot._base.settings import PACKAGE
from parrot._checks.log import Log
from parrot._ci.complaints import Complaint
from parrot._rules.schema import RuleSpec, parse_rule

# The rule also retries these, since a local retry is cheap and is judged by its result.
_WAIT = re.compile(
    r"(?i)(?<!connect)(?<!read)TimeoutError:(?! (?:\[Errno|the read|the handshake))"
    r"|timed out waiting for (?:the condition|model)|(?:UPGRADE|INSTALLATION) FAILED"
)
_LASTING = re.compile(
    r"(?i)^(?:AssertionError|assert )|hook failed|pebble|localhost:8080|Mock"
    r"|manifest unknown|certificate (?:verify failed|has expired)"
)
_REQUEST = re.compile(r"(?i)https?://|dial tcp|rpc error|snap|juju|lxd|Client\.Timeout")
# In a test, a connection that fails is most often one to the charm's own workload.
_INFRASTRUCTURE = re.compile(
    r"(?i)charmhub|snapcraft|snap store|pypi|pythonhosted|github(?:usercontent)?\.com|ghcr\.io"
    r"|docker\.(?:io|com)|launchpad|ubuntu\.com|canonical\.com|jujucharms|toomanyrequests"
    r"|\b17070\b|connection is shut down|connect to API|etcdserver|database is locked"
    r"|websockets\.exceptions|\bjuju\.errors\.|\bLXD\b|change in progress|charmcraft|rockcraft"
)
_OF_THE_WORKLOAD = re.compile(r"TaskError|'(?:ssh|exec|run)'|juju (?:ssh|exec|run)\b")


def is_outage(complaint: Complaint, log: Log, *, in_a_test: bool) -> bool:
    """Return whether the command failed for a transient reason, and for nothing else."""
    text = " ".join(complaint.lines[:20])
    if text.endswith("(from versions: none)"):
        # pip says only in an earlier warning that it could not reach the index.
        text += "".join(f" {line}" for line in log.error_lines if line.startswith("WARNING"))
    if not complaint.is_last_word or _LASTING.search(text):
        return False
    if in_a_test and (not _INFRASTRUCTURE.search(text) or _OF_THE_WORKLOAD.search(text)):
        return False
    if not _REQUEST.search(text):
        text = text.replace("context deadline exceeded", "")  # Any wait in Go ends so.
    return not _WAIT.search(text) and is_transient(text)


def is_transient(text: str) -> bool:
    """Return whether the shipped rule for transient failures knows this error."""
    try:
        return isinstance(_rule().match({"errors": text}), dict)
    except TimeoutError:
        return False


@functools.cache
def _rule() -> RuleSpec:
    return parse_rule((PACKAGE / "rules/transient_retry.rule.yaml").read_bytes())
