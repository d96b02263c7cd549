"""Which of a fixer's edits keep what data, a page or a script means."""

import pytest

from parrot._gate.meaning import why_not_the_same

TABS = "::::{tab-set}\n:::{tab-item} VM\n:sync: vm\n"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.yaml", "b:   'x'\na: [ 1 ]", '---\na:\n  - 1\nb: "x"\n'),
        ("a.json", '{"a":1}', '{ "a": 1 }\n'),
        ("tsconfig.json", '{"a":1} // c', '{ "a": 1 } // c\n'),
        ("a.html", "<p>{{f('a b')}}</p>", '<p>\n  {{ f("a b") }}\n</p>'),
        ("a.md", "# A\n", "<!--\nCopyright 2026 Example\n-->\n\n# A\n"),
        ("a.md", "```pycon\n>>> f( 1 )\n2\n```\n", "```pycon\n>>> f(\n...     1\n... )\n2\n```\n"),
        ("a.toml", "a=1", "a = 1\n"),
        ("a.md", "Title\n===\n* a\n* _b_\n", "# Title\n\n- a\n- *b*\n"),
        ("a.md", "##Use.\nSee http://example.com\n", "## Use\n\nSee <http://example.com>\n"),
        ("a.md", "```\nls \n```\n", "```\nls\n```\n"),
        ("a.md", "a\n\n    code\n", "a\n\n```\ncode\n```\n"),
        ("a.md", "```yaml\na:   1\n```\n", "```yaml\na: 1\n```\n"),
        ("a.md", "|a|b|\n|-|-|\n|1|2|\n", "| a | b |\n| --- | --- |\n| 1 | 2 |\n"),
        ("a.md", f"{TABS}- a\n:::\n::::\n", f"{TABS}\n- a\n\n:::\n::::\n"),
        ("a.sh", "if [ a ];then b[1]=2;fi", "if [ a ]; then b[1]=2; fi\n"),
        ("a.sh", "echo ${a[i+1]} ${b[$n-1]}\n", "echo ${a[i + 1]} ${b[$n - 1]}\n"),
        ("a.sh", "declare -A m=( [a-b]=1 );m[c]=2", "declare -A m=([a-b]=1)\nm[c]=2\n"),
        ("a.yaml", "a:\n  description: |\n    b \n    c", "a:\n  description: |\n    b\n    c\n"),
        ("a.yaml", "a:   !env [ B ]\nc: !x {d: !y 1}\n", "a: !env [B]\nc: !x { d: !y 1 }\n"),
        ("a.md", "```python\nf( 'a' )\n```\n", '```python\nf("a")\n```\n'),
    ],
)
def test_layout_and_style_may_change(path, old, new):
    assert why_not_the_same(path, old, new) == ""


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.yaml", "a: '1'\n", "a: 1\n"),
        ("a.yaml", "a: 1\n", "a: true\n"),
        ("a.yaml", "a: |\n  b \n", "a: |\n  b\n"),
        ("a.yaml", "a: {{ b }}\n", "a: { { b } }\n"),
        ("a.json", '{"a": "b c"}', '{"a": "bc"}'),
        ("a.toml", "a = [2, 1]\n", "a = [1, 2]\n"),
        ("a.md", "```make\na:\n\tb\n```\n", "```make\na:\n b\n```\n"),
        ("a.md", "```\nls \\ \n-l\n```\n", "```\nls \\\n-l\n```\n"),
        ("a.md", "```\n$ ls\n```\n", "```\nls\n```\n"),
        ("a.md", "```yaml\na: 'no'\n```\n", "```yaml\na: no\n```\n"),
        ("a.md", "---\na: 1\n---\n", "___\n\n## a: 1\n"),
        ("a.md", f"{TABS}:::\n", TABS.replace("VM\n", "VM\n\n") + ":::\n"),
        ("a.md", ":::{code-block}\n# a\nb\n:::\n", ":::{code-block}\n\n# a\n\nb\n:::\n"),
        ("a.md", "a\n(b)=\n", "a (b)=\n"),
        ("a.md", "> [!NOTE]\n", "> \\[!NOTE\\]\n"),
        ("a.md", "See __init__.py\n", "See **init**.py\n"),
        ("a.md", "1. a\n\nb\n\n2. c\n", "1. a\n\nb\n\n1. c\n"),
        ("a.md", "Fixes\n#12 too\n", "Fixes\n\n# 12 too\n"),
        ("a.md", "2 * 3 * 4\n", "2 *3* 4\n"),
        ("a.md", "- a\n  - b\n", "- a\n- b\n"),
        ("a.sh", "echo ${ports[web-ui]}\n", "echo ${ports[web - ui]}\n"),
        ("a.sh", "echo ${ports[$app-ui]:-80}\n", "echo ${ports[$app - ui]:-80}\n"),
        ("a.bats", "grid[$x,$y]=1\n", "grid[$x, $y]=1\n"),
        ("a.sh", "local -A m=([unit-0]=1)\n", "local -A m=([unit - 0]=1)\n"),
        ("a.yaml", "#cloud-config\na: 1\n", "# cloud-config\na: 1\n"),
        ("a.yaml", "#cloud-config\na: 1\n", "---\n#cloud-config\na: 1\n"),
        ("a.html", '<p>{% trans "a b" %}</p>', '<p>\n  {% trans "a\n  b" %}\n</p>'),
        ("a.md", "```pycon\n>>> f(1)\n[2,3]\n```\n", "```pycon\n>>> f(1)\n[2, 3]\n```\n"),
        ("a.yaml", "a: !env B\n", "a: B\n"),
        ("a.md", "!!! note\n    Text\n", "!!! note\nText\n"),
        ("a.md", "- [x] a\n", "- \\[x\\] a\n"),
        ("a.md", "```python\nimport os\nf()\n```\n", "```python\nf()\n```\n"),
    ],
)
def test_what_a_file_means_may_not(path, old, new):
    assert why_not_the_same(path, old, new).startswith("that could change")


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [("a: |\n  Recieve\n", True), ("a: |\n  Receive \n", True), ("a: |\n  Send \n", False)],
)
def test_a_hook_may_also_trim_lines_and_correct_spelling(new, is_kept):
    old = "a: |\n  Recieve \n"
    assert why_not_the_same("a.yaml", old, new)
    assert (why_not_the_same("a.yaml", old, new, by_a_hook=True) == "") == is_kept
