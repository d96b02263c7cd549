"""Tell a link that is gone from one whose server is only slow or busy, as link checkers word it."""

import re

# These are the forms of Sphinx, on the terminal and in output.txt, and of lychee.
_BAD_LINK = re.compile(
    r"""(?x)
      (?:\(.*line\ +\d+\)\ |\S+:\d+:\ (?:\[|WARNING:\ ))(?:broken|timeout)\b(?:\]|\ link:)?\ +\S
    | [\s*\u2717\u29d6]*\[(?:[45]\d\d|ERR|ERROR|TIMEOUT)\]\ +[<\[]?(?:https?|file)://
    """
)
_NAMES = re.compile(r"^\(.*?line +\d+\)|^\S+:\d+:|\w+://\S+|url: \S+|Anchor '.*'")
"""The page, the address and the anchor, in any of which a word such as `timeout` may stand."""
_PASSING_TROUBLE = re.compile(
    r"""(?xi)
      \[(?:408|429|50[0234]|52[0-4])\] | \b(?:408|429|50[0234]|52[0-4])\ (?:Client|Server)\ Error
    | \btimeout\b | timed\ out | connection\ (?:reset|aborted)
    | temporary\ failure\ in\ name\ resolution | network\ is\ unreachable
    """
)


def is_a_bad_link(line: str) -> bool:
    """Return whether a link checker complains of a link in this line."""
    return bool(_BAD_LINK.match(line))


def is_only_unreachable(line: str) -> bool:
    """Return whether a bad link may well work at the next try. A host that is unknown will not."""
    return bool(_PASSING_TROUBLE.search(_NAMES.sub("", line)))
