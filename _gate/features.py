"""Compare Gherkin files before and after a fix."""

import re
from collections import Counter

from parrot._gate.ruling import Ruling
from parrot._workspace.change import Fix

_SCENARIO = re.compile(r"(Scenario( Outline| Template)?|Example):")
_STEP = re.compile(r"(Given|When|Then|And|But|\*) ")


def compare(fix: Fix, ruling: Ruling) -> None:
    changes = [change for change in fix if change.path.endswith(".feature")]
    old, new = (
        _outline("\n".join(change.old for change in changes)),
        _outline("\n".join(change.new for change in changes)),
    )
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


def _outline(text: str) -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {"scenario": [], "Then step": [], "example row": [], "tag": []}
    keyword, quoted = "", False
    for line in map(str.strip, text.splitlines()):
        if line.startswith(('"""', "```")):
            quoted = not quoted
        elif quoted:
            continue
        elif _SCENARIO.match(line):
            parts["scenario"].append(line.partition(":")[2].strip())
        elif step := _STEP.match(line):
            keyword = step[1] if step[1] in ("Given", "When", "Then") else keyword
            if keyword == "Then":
                parts["Then step"].append(line[step.end() :])
        elif line.startswith("|"):
            parts["example row"].append(" ".join(line.split()))
        elif line.startswith("@"):
            parts["tag"] += line.split()
    return parts
