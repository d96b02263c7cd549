"""Decide whether an error is an outage, which running the job again is likely to cure."""

import functools
import re

from parrot._base.settings import PACKAGE
from parrot._checks.log import Log
from parrot._ci.complaints import Complaint
from parrot._rules.schema import RuleSpec, parse_rule

# The rule matches some of these too, since a retry of one check costs little.
_LASTING = re.compile(
    r"""(?xi)
      ^(?:AssertionError|assert\ ) | hook\ failed | pebble\. | (?-i:Mock\b) | manifest\ unknown
    | certificate\ (?:verify\ failed|has\ expired) | ^\W*(?:warn|debug)
    # A wait that timed out, unlike a request that did.
    | (?<!connect)(?<!read)TimeoutError:(?!\ (?:\[Errno|the\ read|the\ handshake|_ssl))
    | timed\ out\ waiting\ for\ (?:the\ condition|model) | (?:UPGRADE|INSTALLATION)\ FAILED
    """
)
_REQUEST = re.compile(r"(?i)https?://|dial tcp|rpc error|Client\.Timeout")
_NEARBY_HOST = re.compile(
    r"(?:://|host='|dial tcp |[Cc]onnect(?:ion)? to |ECONN\w+ |\(')"
    r"(?:localhost|127\.|10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|\[::1\])"
    r"|^ConnectionRefusedError|\.svc\b|\.local\b"
)
_INFRASTRUCTURE = re.compile(
    r"""(?xi)
      charmhub | jujucharms | snapcraft\.io | snap\ store | \bsnap\ " | /v2/snaps | launchpad
    | pypi\.org | pythonhosted | github(?:usercontent)?\.com | ghcr\.io | docker\.(?:io|com)
    | (?:ubuntu|canonical)\.com | toomanyrequests | \bLXD\b | (?:charm|rock)craft
    # The Juju controller, and Kubernetes' API server.
    | \b17070\b | connection\ is\ shut\ down | connect\ to\ API | api\ connection
    | websockets\.exceptions | \bjuju\.errors\. | etcdserver | :1?6443\b | \bERROR\ cannot[ ]
    """
)
_RUNS_IN_A_UNIT = re.compile(r"TaskError|'(?:ssh|exec|run)'|juju (?:ssh|exec|run)\b")
_CONTROLLER_DROPPED = re.compile(r"ERROR connection is shut down|\b17070\b")


def is_outage(complaint: Complaint, log: Log, *, in_a_test: bool) -> bool:
    """Return whether the error is transient, and is what ended its command or its test."""
    text = " ".join(complaint.lines[:2] + complaint.lines[2:][-20:])
    if not complaint.is_last_word or _LASTING.search(text):
        return False
    if text.endswith("(from versions: none)"):
        # pip says only in an earlier warning that it could not reach the index.
        text += "".join(f" {line}" for line in log.error_lines if line.startswith("WARNING"))
    # What a test or a nearby address fails to reach is most often the charm's own workload.
    if (in_a_test or _NEARBY_HOST.search(text)) and not _INFRASTRUCTURE.search(text):
        return False
    if _RUNS_IN_A_UNIT.search(text) and not _CONTROLLER_DROPPED.search(text):
        return False
    if not _REQUEST.search(text):
        text = text.replace("context deadline exceeded", "")  # Any wait in Go ends so.
    return is_transient(text)


def is_transient(text: str) -> bool:
    """Return whether the shipped rule for transient failures knows this error."""
    try:
        return isinstance(_rule().match({"errors": text}), dict)
    except TimeoutError:
        return False


@functools.cache
def _rule() -> RuleSpec:
    return parse_rule((PACKAGE / "rules/transient_retry.rule.yaml").read_bytes())
