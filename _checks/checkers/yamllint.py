"""Describe yamllint. It cannot fix, so mend_layout does."""

from parrot._checks.checker import LINE, PLACE, WARNING, Checker, Pattern, Role

_FILE = r"(?:##\[group\]|::group::)?(?P<path>[\w./@-]+\.\w+|\S*\.yamllint)$"
_ERROR = r"(?P<message>.+?) +\((?P<code>[a-z-]+)\)$"
_WARNING = r"(?P<message>.+?) +\([a-z-]+\)$"
_IN_ACTIONS = rf"{LINE}:\d+ \[(?P<code>[a-z-]+)\] (?P<message>.+)"

CHECKER = Checker(
    name="yamllint",
    role=Role.LINT,
    patterns=(
        Pattern(rf"  {LINE}:\d+ +error +{_ERROR}", after=_FILE, heads_several=True),
        Pattern(
            rf"  {LINE}:\d+ +warning +{_WARNING}", after=_FILE, heads_several=True, code=WARNING
        ),
        Pattern(rf"{PLACE}:\d+: \[error\] {_ERROR}"),
        Pattern(rf"{PLACE}:\d+: \[warning\] {_WARNING}", code=WARNING),
        Pattern(rf"::error file=(?P<path>.+),line=\d+,col=\d+::{_IN_ACTIONS}"),
        Pattern(
            rf"::warning file=(?P<path>.+),line={LINE},col=\d+::\S+ \S+ (?P<message>.+)",
            code=WARNING,
        ),
        Pattern(_IN_ACTIONS, after=_FILE, heads_several=True),  # as Actions saves those
    ),
    is_quick=True,
    settings_files=r"\.yamllint(?:\.ya?ml|ignore)?",
    directive_anywhere=r"# *yamllint +disable[\w :-]*",
)
