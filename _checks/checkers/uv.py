"""Describe uv's check of uv.lock, which is `uv lock --check`, or `--locked` on any command."""

from parrot._checks.checker import STALE_LOCK, Args, Checker, LLMUse, Lock, Pattern, Role


def _is_check(args: Args) -> bool:
    return "lock" in args and not {"--check", "--locked"}.isdisjoint(args)


CHECKER = Checker(
    name="uv",
    role=Role.LOCK,
    is_check=_is_check,
    patterns=(
        Pattern(
            r"(?:error: )?(?P<message>The lockfile at `(?P<path>[^`]+)` needs to be updated.*)",
            code=STALE_LOCK,
        ),
    ),
    lock=Lock("uv.lock", refresh=lambda _version: ["lock"]),
    is_quick=True,
    llm=LLMUse(start=r"lock --(check|locked)$", example="uv lock --check"),
    settings_files=r"uv\.toml",
)
