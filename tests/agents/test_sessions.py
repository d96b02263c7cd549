"""How an LLM's session ends, which of its work is kept, and when the secondary takes over."""

from support import charms
from support.charms import TESTS
from support.model import Stopped, call, done, edit, give_up, write

FIX = edit("src/charm.py", "math.floor", "math.ceil")
SECOND = "openai-chat/second"
TWO_BUGS = {"src/charm.py": charms.LOGIC_BUG["src/charm.py"].replace("0 < port", "0 <= port")}
SECOND_FIX = edit("src/charm.py", "0 <= port", "0 < port")


def test_a_session_has_sixty_calls_and_its_green_work_outlasts_them(heal, model):
    notes = {"notes.md": "".join(f"Line {number} of the notes.\n" for number in range(150))}
    too_late = edit("notes.md", "Line 0 ", "Line zero ")
    model.script(FIX, *[call("read_file", path="notes.md")] * 59, too_late)
    ran = heal(charms.LOGIC_BUG | notes)
    assert (ran.outcome, ran.report["llm_calls"]) == ((1, "healed"), 61)
    assert "nearly spent" in model.results[-1] and b"notes.md" not in ran.patch
    assert "the budget of tool calls is used up" in (ran.folder / "report.md").read_text()
    # Each request sends the whole conversation, of which the budget counts only what is new.
    assert ran.report["tokens"] == model.tokens > 1_000_000
    assert ran.report["cached_tokens"] == model.cached_tokens > 0.9 * model.tokens


def test_an_llm_that_only_talks_has_its_words_reported(buggy, model):
    model.script("Hmm.", "Let me think.", "The rounding is the author's call.")
    ran = buggy.parrot("unit")
    assert ran.outcome == (1, "unhealed")
    assert ran.report["observations"] == ["The rounding is the author's call."]


def test_the_same_rejection_twice_ends_the_attempt_and_is_reported(world, model):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(charms.LOGIC_BUG)
    skipped = "import pytest\n" + TESTS.replace(
        "def test_pages", "@pytest.mark.skip\ndef test_pages"
    )
    model.script(
        write("tests/unit/test_charm.py", skipped), done(), done("The test is too strict.")
    )
    ran = world.parrot("unit")
    assert ran.outcome == (1, "unhealed")
    assert model.results[1].startswith("Rejected:")
    (comment,) = world.github.comments
    for part in ("unit_llm", "rejected", "pytest.mark.skip", "The test is too strict.", "3 calls"):
        assert part in comment["body"]


def test_progress_is_offered_and_the_authors_decision_starts_no_second_session(world, heal, model):
    model.script(FIX, give_up("Is port 0 meant to be valid now?", author_must_decide=True))
    ran = heal(files=TWO_BUGS, in_a_pr=True, THEOW_EXPLORE="1", PARROT_LLM_SECONDARY=SECOND)
    assert (ran.outcome, len(model.requests)) == ((1, "partial"), 2)
    assert b"+    return math.ceil" in ran.patch
    assert "Is port 0 meant" in world.github.comments[0]["body"]


def test_the_best_work_of_a_session_is_kept_and_not_its_last(heal, model):
    model.script(FIX, done(), edit("src/charm.py", "math.ceil", "math.nope"), give_up())
    ran = heal(files=TWO_BUGS)
    assert "The check still fails" in model.results[1] and "test_is_valid" in model.results[1]
    assert ran.outcome == (1, "partial") and b"math.ceil" in ran.patch


def test_green_work_is_not_lost_to_a_half_made_edit(heal, model):
    model.script(FIX, edit("src/charm.py", "def pages", "de pages"), 400)
    ran = heal()
    assert ran.outcome == (1, "healed") and b"de pages" not in ran.patch


def test_an_llm_can_escalate_to_the_secondary(buggy, model):
    model.script(call("_escalate", findings="rounding looks wrong"), FIX, done())
    ran = buggy.parrot("unit", env={"PARROT_LLM_SECONDARY": SECOND})
    assert ran.outcome == (1, "healed")
    assert [request.model for request in model.requests] == ["first", "second", "second"]
    assert "rounding looks wrong" in model.requests[1].text
    assert "_escalate" not in model.requests[1].tools


def test_a_fix_that_does_not_work_is_escalated_from_the_checkpoint(buggy, model):
    model.script(
        edit("src/charm.py", "math.floor", "math.trunc"), done(), done("Truncate it."), FIX, done()
    )
    ran = buggy.parrot("unit", env={"PARROT_LLM_SECONDARY": SECOND})
    assert ran.outcome == (1, "healed")
    assert [(each["model"], each["result"]) for each in ran.report["attempts"]] == [
        ("openai-chat/first", "red"),
        ("openai-chat/second", "green"),
    ]
    told = model.requests[3].text.partition("## Escalation Context")[2]
    assert "Truncate it." in told and "FAILED test_pages: assert 2 == 3" in told


def test_the_second_llm_is_told_why_the_first_stopped_and_what_its_edits_do(heal, model):
    model.script(FIX, 403, SECOND_FIX, done())
    ran = heal(files=TWO_BUGS, PARROT_LLM_SECONDARY=SECOND)
    told = model.requests[2].text.partition("Another LLM began")[2]
    assert "refused the credential" in told and "FAILED test_is_valid" in told
    assert ran.outcome == (1, "healed")


def test_no_second_llm_is_paid_for_work_that_is_green(heal, model):
    model.script(FIX, 403)
    ran = heal(PARROT_LLM_SECONDARY=SECOND)
    assert (ran.outcome, len(model.requests)) == ((1, "healed"), 2)
    assert ran.report["learned"] == [], "since THEOW_EXPLORE is not set"


def test_an_llm_that_refused_the_key_is_not_asked_for_a_rule(heal, model):
    ran = heal(OPENAI_API_KEY="wrong-key-123456", THEOW_EXPLORE="1")
    assert (ran.outcome, len(model.requests)) == ((1, "unhealed"), 1)
    assert "openai-chat/first refused the credential" in ran.report["notes"][0]


def test_a_default_llm_that_is_gone_is_replaced_and_the_report_says_so(heal, model, mocker):
    mocker.patch("parrot.parrot._llm", "openai-chat/llama-2")
    model.listed = ["llama-3"]
    model.script(Stopped("I cannot help", "refusal"))
    ran = heal(PARROT_LLM=None)
    replaced, stopped = ran.report["notes"][:2]
    assert "openai-chat/llama-2 is not listed by its provider, so openai-chat/llama-3" in replaced
    assert stopped.startswith("openai-chat/llama-3 was stopped") and "(refusal)" in stopped
