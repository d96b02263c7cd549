"""Describe pyspelling, which lists the words of each file that aspell or hunspell does not know."""

from parrot._checks.checker import LINE, Checker, LLMUse, Objection, Pattern, Role, WordFinding

_LISTS = r".*word[-_]?list.*\.txt|\.wordlist"

CHECKER = Checker(
    name="pyspelling",
    role=Role.LINT,
    checks_spelling=True,
    word_in=lambda message: WordFinding(message, Objection.UNKNOWN, skips_code=True),
    patterns=(
        Pattern(
            r"(?P<message>[^\W\d_][\w'\u2019]*)$",
            after=rf"<[a-z-]+> (?P<path>[^:()]+\.\w+)(?:\({LINE}\))?(?::.*)?$",
            heads_several=True,
            code="misspelling",
        ),
    ),
    # It is not quick, since it often reads pages that an earlier command must build again.
    llm=LLMUse(forbidden=("--config", "--binary"), forbidden_letters="cb"),
    settings_files=rf"\.?(py)?spell(ing)?(check)?\.ya?ml|{_LISTS}",
    word_lists=_LISTS,
    directive_anywhere=r"\bspellexception\b",
)
