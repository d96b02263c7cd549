"""Describe `poetry check --lock`, whose check of poetry.lock `poetry install` also makes."""

from parrot._checks.checker import STALE_LOCK, Args, Checker, LLMUse, Lock, Pattern, Role

_LOCK = r"(?P<path>poetry\.lock)"
_CHANGED = rf"pyproject\.toml changed significantly since {_LOCK} was last generated"


def _is_check(args: Args) -> bool:
    return "check" in args[:2] or ("lock" in args[:2] and "--check" in args)


def _refresh(version: str) -> Args:
    """Return arguments that upgrade nothing. poetry 1 needs an option that poetry 2 lacks."""
    return ["lock", "--no-update"] if "version 1." in version else ["lock"]


CHECKER = Checker(
    name="poetry",
    role=Role.LOCK,
    is_check=_is_check,
    patterns=(
        Pattern(rf"(?:Error: )?(?P<message>{_CHANGED}.*)", code=STALE_LOCK),
        Pattern(rf"Error: (?P<message>{_LOCK} is not consistent with .*)", code=STALE_LOCK),
    ),
    lock=Lock("poetry.lock", refresh=_refresh),
    is_quick=True,
    llm=LLMUse(start=r"check( --lock)?$", example="poetry check --lock"),
    settings_files=r"poetry\.toml",
)
