"""An LLM that sees no general rule in its fix."""

from support import charms
from support.model import done, edit, give_up


def test_declining_to_write_a_rule_does_not_harm_the_fix(world, model):
    world.seed(charms.UNFIXABLE | {"tox.ini": world.one_command_ini("ruff check src")})
    model.script(edit("src/charm.py", "total /", "items /"), done(), give_up("It is a one-off."))

    ran = world.parrot("lint", env=model.variables("openai-chat") | {"THEOW_EXPLORE": "1"})

    assert "A fix that worked" in model.requests[2].text
    assert (ran.outcome, ran.report["learned"]) == ((1, "healed"), [])
    assert (world.charm / "src/charm.py").read_text() == charms.SOURCE
