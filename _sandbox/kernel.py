"""Find out whether this machine can confine code, and whether the user wants it to."""

import platform
import sys
from collections.abc import Mapping

from parrot._base.errors import SetupError

_OLDEST_ABI = 3
"""Before this version, Landlock lets any file be truncated."""
HOW_TO_DO_WITHOUT = "PARROT_SANDBOX=off runs such code unconfined, with all of your rights"


def is_wanted(environ: Mapping[str, str]) -> bool:
    value = environ.get("PARROT_SANDBOX", "").strip().lower()
    if value not in ("", "on", "off"):
        raise SetupError(f"PARROT_SANDBOX must be on or off, and is {value!r}")
    return value != "off"


def landlock_abi() -> int:
    """Return the kernel's version of Landlock, or 0 if it has none or a container hides it."""
    if sys.platform != "linux":
        return 0
    import landlockpy  # which is installed only on Linux

    try:
        return landlockpy.abi_version()
    except OSError:
        return 0


def why_unable() -> str:
    """Return why the kernel cannot confine, or an empty string if it can."""
    if landlock_abi() < _OLDEST_ABI:
        return "this machine cannot confine code, which takes Linux 6.2 or newer with Landlock on"
    import seccompy

    if platform.machine() not in ("x86_64", "aarch64") or not seccompy.supported():
        return "this machine cannot confine code, which takes seccomp on x86-64 or 64-bit Arm"
    return ""
