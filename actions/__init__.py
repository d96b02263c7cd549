"""The built-in actions. Each takes a Site, then the rule's params, and raises Refused to fail.

`_engine.py` registers them. docs/extending.md says what becomes of other files in this folder.
"""

from parrot.actions._fixers import codespell_fix, format_code, refresh_lock, ruff_fix
from parrot.actions._reruns import keep_check_edits, retry
from parrot.actions._rewrites import replace_text, rewrite_code

__all__ = [
    "codespell_fix",
    "format_code",
    "keep_check_edits",
    "refresh_lock",
    "replace_text",
    "retry",
    "rewrite_code",
    "ruff_fix",
]
