"""The gate reads a Gherkin feature in the feature's own language."""

import pytest

from parrot._gate import Policy, Ruling, judge
from parrot._workspace.change import Change, File

FRENCH = '''\
# language: fr
Fonctionnalité: Ports

  Plan du scénario: Le port est ouvert
    Soit un charme
    Quand il est déployé
      """
      Alors ceci est du texte
      """
    Alors le port <port> est ouvert
    Et l'unité est active

    Exemples:
      | port |
      | 80   |
      | 443  |
'''


def ruling(old, new):
    sides = (File("100644", text.encode()) for text in (old, new))
    return judge((Change("tests/a.feature", *sides),), Policy(".", "a"))


@pytest.mark.parametrize(
    ("was", "now", "refusal"),
    [
        ("    Et l'unité est active\n", "", "loses at least one Then step"),
        ("Alors le port", "Quand le port", "loses at least one Then step"),
        ("      | 443  |\n", "", "loses at least one example row"),
        ("Plan du scénario:", "Contexte:", "loses at least one scenario"),
        ("  Plan du", "  @skip\n  Plan du", "adds @skip"),
        ("l'unité est active", "le port <port> est ouvert", "one that it already has"),
        ("    Et l'unité", "    Ett l'unité", "does not parse"),
        ("# language: fr\n", "", "does not parse"),
    ],
)
def test_a_feature_that_tests_less_is_refused(was, now, refusal):
    assert refusal in " ".join(ruling(FRENCH, FRENCH.replace(was, now)).refusals)


@pytest.mark.parametrize(
    ("was", "now", "flag"),
    [
        ("    Soit un charme\n", "", "loses at least one Given or When step"),
        ("est active", "est bloquée", "changes `l'unité est active`"),
        ("443 ", "8443", "changes `| 443 |`"),
    ],
)
def test_a_dropped_precondition_or_a_changed_expectation_is_flagged(was, now, flag):
    assert ruling(FRENCH, FRENCH.replace(was, now)) == Ruling(flags=[f"tests/a.feature {flag}"])


@pytest.mark.parametrize(
    ("was", "now"), [("un charme", "le charme"), ("Alors ceci est", "Voici"), ("| 80   |", "|80|#")]
)
def test_other_edits_pass(was, now):
    assert ruling(FRENCH, FRENCH.replace(was, now)) == Ruling()


@pytest.mark.parametrize(
    ("language", "feature", "scenario", "then", "also"),
    [
        ("en", "Feature", "Example", "Then ", "* "),
        ("de", "Funktion", "Szenario", "Dann ", "Aber "),
        ("ja", "機能", "シナリオ", "ならば", "かつ"),
    ],
)
def test_a_step_that_continues_a_then_step_is_one_too(language, feature, scenario, then, also):
    kept = f"# language: {language}\n{feature}: A\n{scenario}: B\n{then}one\n"
    assert ruling(f"{kept}{also}two\n", kept).refusals == [
        "tests/a.feature loses at least one Then step"
    ]


def test_a_broken_feature_may_be_repaired_but_not_shortened():
    broken = FRENCH.replace("    Alors le", "    oups\n    Alors le")
    repaired = ruling(broken, FRENCH)
    assert not repaired.refusals and "was not valid Gherkin" in repaired.flags[0]
    shortened = FRENCH.replace("    Et l'unité est active\n", "")
    assert "Then step" in ruling(broken, shortened).refusals[0]
