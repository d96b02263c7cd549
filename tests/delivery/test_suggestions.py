from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parrot._base.options import Deliver
from parrot._delivery.suggestions import NotSuggestible, suggestions_for
from parrot._workspace.change import Change, File
from support.deliveries import LINT

LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "```\n", "c\x0cd\n"]), min_size=1, max_size=8)


def change(old, new):
    return Change("f", *(None if text is None else File("100644", text) for text in (old, new)))


@given(LINES, LINES)
def test_the_suggestions_applied_together_give_the_fixed_file(old, new):
    fix = (change("".join(old).encode(), "".join(new).encode()),)
    try:
        suggestions = suggestions_for(fix, {"f": f"@@ -0,0 +1,{len(old)} @@"})
    except NotSuggestible:
        assert not "".join(new).strip() or "\n" in new, "only blank lines cannot always be said"
        return
    lines, limit = list(old), len(old)
    for each in reversed(suggestions):
        assert 1 <= each.first <= each.last <= limit, "they do not overlap"
        lines[each.first - 1 : each.last], limit = [each.new], each.first - 1
    assert "".join(lines) == "".join(new)


@pytest.mark.parametrize(
    ("old", "new", "patch", "why"),
    [
        (b"a\nb\nc\n", b"a\nb\nC\n", "@@ -1,2 +1,2 @@", "outside"),
        (b"a\nb\nc\n", b"A\nB\nC\n", "@@ -1 +1 @@\n@@ -3 +3 @@", "outside"),
        (b"a\n", b"A\n", "", "outside"),
        (None, b"a\n", "", "adds, removes"),
        (b"a\r\n", b"A\r\n", "@@ -1 +1 @@", "line ends"),
        (b"a", b"a\n", "@@ -1 +1 @@", "line ends"),
        (b"\xef\xbb\xbfa\n", b"a\n", "@@ -1 +1 @@", "encoding"),
    ],
)
def test_what_github_could_not_apply_is_not_suggested(old, new, patch, why):
    with pytest.raises(NotSuggestible, match=why):
        suggestions_for((change(old, new),), {"f": patch})


def test_a_fix_within_the_diff_is_a_review_and_one_beyond_it_a_fix_pr(world, send):
    (result,) = send(LINT, form=Deliver.SUGGEST)
    (review,) = world.github.reviews
    assert world.with_suggestions(review) == {"charms/ports/a.py": "a = 1\n"}
    assert result.review_url == review["html_url"] in world.github.comments[0]["body"]
    assert world.github.fix_pulls == []

    texts = (File("100644", text) for text in (b"name: ports-k8s\n", b"name: ports\n"))
    beyond = replace(LINT, fix=(Change("charms/ports/charmcraft.yaml", *texts),))
    (result,) = send(beyond, form=Deliver.SUGGEST)
    assert result.pr_url == world.fix_pull()["html_url"] and len(world.github.reviews) == 1
    assert "outside this PR's diff" in result.notes[0]
