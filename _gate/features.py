"""Compare Gherkin files before and after a fix."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from parrot._gate.ruling import Ruling
from parrot._workspace.change import Fix


def compare(fix: Fix, ruling: Ruling) -> None:
    changes = [change for change in fix if change.path.endswith(".feature")]
    old, new = _outline(each.old for each in changes), _outline(each.new for each in changes)
    where = ", ".join(change.path for change in changes)
    for kind in ("scenario", "Then step", "example row"):
        if len(new[kind]) < len(old[kind]):
            ruling.refusals.append(f"{where} loses at least one {kind}")
    if added := Counter(new["tag"]) - Counter(old["tag"]):
        ruling.refusals.append(f"{where} adds {', '.join(added)}, which can skip a scenario")
    expectations = [Counter(side["Then step"] + side["example row"]) for side in (old, new)]
    ruling.flags += (f"{where} changes `{line}`" for line in expectations[0] - expectations[1])
    if len(set(new["Then step"])) < len(set(old["Then step"])) and not ruling.refusals:
        ruling.refusals.append(f"{where} replaces a Then step with one that it already has")
    # pytest-bdd names each test after its scenario.
    for title in set(old["scenario"]) - set(new["scenario"]):
        ruling.renamed_tests.add("test_" + re.sub(r"\W", "", title.replace(" ", "_")).lower())


def _outline(texts: Iterable[str]) -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {"scenario": [], "Then step": [], "example row": [], "tag": []}
    for text in texts:
        for kind, part in _parts(text):
            parts[kind].append(part)
    return parts


def _parts(text: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and text of each part, in the file's language.

    Lines are matched one by one, since a fix may mend a file that does not parse.
    """
    from gherkin.errors import NoSuchLanguageException
    from gherkin.gherkin_line import GherkinLine
    from gherkin.token import Token
    from gherkin.token_matcher import TokenMatcher

    matcher = TokenMatcher()
    is_header, is_quoted, is_outcome = True, False, False
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        # Matching adds attributes that the class does not declare.
        token: Any = Token(GherkinLine(line, number), {"line": number})
        is_header = is_header and (not line or line.startswith("#"))
        if is_header:
            with suppress(NoSuchLanguageException):
                matcher.match_Language(token)
        elif matcher.match_DocStringSeparator(token):
            is_quoted = not is_quoted
        elif is_quoted:
            continue
        elif matcher.match_ScenarioLine(token):
            yield "scenario", token.matched_text
        elif matcher.match_StepLine(token):
            dialect, keyword = matcher.dialect, token.matched_keyword
            if keyword not in (*dialect.and_keywords, *dialect.but_keywords):
                is_outcome = keyword in dialect.then_keywords
            if is_outcome:
                yield "Then step", token.matched_text
        elif line.startswith("|"):
            yield "example row", " ".join(line.split())
        elif line.startswith("@"):
            yield from (("tag", tag) for tag in line.split())
