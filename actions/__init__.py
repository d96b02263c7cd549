"""The built-in actions. Each takes the run, then the rule's params, and raises to fail.

Any other file in this folder is a Python action, which only ever runs in a child process.
"""

from collections.abc import Callable

from parrot.actions import _fixers, _general, _rewrites

VETTED: dict[str, Callable[..., None]] = {
    function.__name__: function
    for function in (
        _rewrites.replace_text,
        _rewrites.rewrite_code,
        _fixers.ruff_fix,
        _fixers.format_code,
        _fixers.codespell_fix,
        _fixers.refresh_lock,
        _general.retry,
    )
}
"""What a learned rule may use."""

BUILT_IN: dict[str, Callable[..., None]] = {
    **VETTED,
    "write_file": _general.write_file,
    "run_command": _general.run_command,
}
