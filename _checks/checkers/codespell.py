"""Describe codespell. Parrot corrects words itself, since `--write-changes` rewrites names too."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Objection, Pattern, Role, WordFinding

_LISTS = r"\.?codespell[-_.]?(ignore|words)(\.txt)?|.*ignored?[-_]words.*\.txt"


def _word_in(message: str) -> WordFinding:
    word, _, offered = message.partition("==>")
    return WordFinding(word.strip(), Objection.TYPO, offered.strip())


CHECKER = Checker(
    name="codespell",
    role=Role.LINT,
    aliases=("codespell_lib",),
    checks_spelling=True,
    word_in=_word_in,
    patterns=(Pattern(rf"{PLACE}: (?P<message>\S+ +==> .+)", code="misspelling"),),
    is_quick=True,
    llm=LLMUse(
        forbidden=("--write-changes", "--interactive", "--check-hidden"), forbidden_letters="wHi"
    ),
    settings_files=rf"\.codespell.*|{_LISTS}",
    word_lists=_LISTS,
    directive_anywhere=r"codespell: *ignore[\w ,-]*",
)
