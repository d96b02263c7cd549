"""Rewrite parrot's part of a pull request's title and body, and keep what others have written.

Parrot's text ends with a seal, which holds its length and the digests of the text and the title.
"""

import re
from collections.abc import Mapping
from typing import Any

from parrot._report.names import digest

WITHDRAWN = "<!-- parrot-withdrawn -->"
"""Ends the body of a fix PR that parrot closed itself, so that nobody has refused it."""
_SEAL = re.compile(r"\n<!-- parrot-seal (\d{1,6}) (\w+) (\w+) -->")
_LONGEST_BODY = 65_000


def revised(pull: Mapping[str, Any], title: str, body: str) -> dict[str, str]:
    """Return the title and the body to give a PR, which is empty if it is yet to be opened."""
    body = body.replace("\r\n", "\n").strip()
    sealed = f"{body}\n<!-- parrot-seal {len(body)} {digest(body)} {digest(title)} -->"
    old = (pull.get("body") or "").replace("\r\n", "\n").replace(f"\n{WITHDRAWN}", "")
    seals, old_title = list(_SEAL.finditer(old)), pull.get("title") or ""
    new = f"{old}\n\n{sealed}".lstrip()
    is_own_title = not old_title or any(seal[3] == digest(old_title) for seal in seals)
    if seals:
        seal = seals[-1]
        start = max(seal.start() - int(seal[1]), 0)
        if digest(old[start : seal.start()]) == seal[2]:
            new = old[:start] + sealed + old[seal.end() :]
    if old and len(new) > _LONGEST_BODY:  # the comment on the source PR is still kept up to date
        new = old
    return {"title": title if is_own_title else old_title, "body": new}
