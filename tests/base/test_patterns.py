import pytest

from parrot._base.patterns import PatternError, compile_pattern


@pytest.mark.parametrize(
    "pattern",
    [
        "x{100000000}",
        "x{1000000,}",
        "(x{1000}){1000}",
        "(x{1000})(?#why){1000}",
        "(?x)(x{1000}) # why\n {1 000}",
        "(" * 30 + "x" + "+)" * 30,
        "x{" + "9" * 5000 + "}",
    ],
    ids=range(7),
)
def test_a_regex_that_would_exhaust_memory_is_refused(pattern):
    with pytest.raises(PatternError, match="exhaust memory"):
        compile_pattern(pattern)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("x{0,100000000}", "x"),
        (r"\{100000000}", "{100000000}"),
        ("[{100000000}]", "{"),
        ("(ab{40}){2}", ("a" + "b" * 40) * 2),
    ],
)
def test_a_large_number_that_costs_nothing_is_not(pattern, text):
    assert compile_pattern(pattern).fullmatch(text)
