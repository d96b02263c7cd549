"""Compare Gherkin features before and after a fix, in whichever language they are written."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from parrot._gate.policy import Ruling
from parrot._workspace.change import Change


class _Outline:
    """The parts of some features, as gherkin's parser reads them.

    This takes the place of the parser's tree builder. The parser skips a line that it cannot
    place, so most of a broken feature can still be compared, though it has no tree.
    """

    def __init__(self, *texts: str) -> None:
        from gherkin import Parser
        from gherkin.errors import ParserError

        self.scenarios: list[str] = []
        self.steps: list[str] = []
        self.outcomes: list[str] = []
        """The Then steps, and the And and But steps that follow them."""
        self.rows: list[str] = []
        self.tags: list[str] = []
        self.error = ""
        self._is_outcome = False
        builder: Any = self
        for text in texts:
            try:
                Parser(builder).parse(text)
            except ParserError as error:
                self.error = str(error)

    def build(self, token: Any) -> None:
        """Take one line from the parser."""
        items = [item["text"] for item in token.matched_items]
        match token.matched_type:
            case "ScenarioLine":
                self.scenarios.append(token.matched_text)
            case "StepLine":
                self.steps.append(token.matched_text)
                if token.matched_keyword_type not in ("Conjunction", "Unknown"):
                    self._is_outcome = token.matched_keyword_type == "Outcome"
                if self._is_outcome:
                    self.outcomes.append(token.matched_text)
            case "TableRow":
                self.rows.append(f"| {' | '.join(items)} |")
            case "TagLine":
                self.tags += items

    def _ignore(self, *_: object) -> None:
        """Ignore one of the parser's other calls, which are about the tree."""

    reset = start_rule = end_rule = get_result = _ignore


def require_gherkin(text: str) -> None:
    """Raise ValueError if the text is not valid Gherkin."""
    error = _Outline(text).error
    if error:
        raise ValueError(error)


def compare_features(changes: Sequence[Change], ruling: Ruling) -> None:
    """Add to the ruling what these changes to features take away from the tests."""
    if not changes:
        return
    old = _Outline(*(change.old for change in changes))
    new = _Outline(*(change.new for change in changes))
    where = ", ".join(change.path for change in changes)
    for kind, before, after in (
        ("scenario", old.scenarios, new.scenarios),
        ("Then step", old.outcomes, new.outcomes),
        ("example row", old.rows, new.rows),
    ):
        if len(after) < len(before):
            ruling.refusals.append(f"{where} loses at least one {kind}")
    added_tags = Counter(new.tags) - Counter(old.tags)
    if added_tags:
        ruling.refusals.append(f"{where} adds {', '.join(added_tags)}, which can skip a scenario")
    if len(set(new.outcomes)) < len(set(old.outcomes)) and not ruling.refusals:
        ruling.refusals.append(f"{where} replaces a Then step with one that it already has")

    changed = Counter(old.outcomes + old.rows) - Counter(new.outcomes + new.rows)
    ruling.flags += (f"{where} changes `{line}`" for line in changed)
    if len(new.steps) - len(new.outcomes) < len(old.steps) - len(old.outcomes):
        ruling.flags.append(f"{where} loses at least one Given or When step")
    if old.error:
        ruling.flags.append(f"{where} was not valid Gherkin, so a lost step may have gone unseen")
    # pytest-bdd names each test after its scenario.
    for title in set(old.scenarios) - set(new.scenarios):
        ruling.renamed_tests.add("test_" + re.sub(r"\W", "", title.replace(" ", "_")).lower())
