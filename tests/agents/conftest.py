import pytest

from support import charms


@pytest.fixture
def world(new_world, model):
    """Return a world in which parrot asks the scripted LLM."""
    world = new_world()
    world.env |= model.variables("openai-chat")
    return world


@pytest.fixture
def buggy(world):
    """Return that world with a logic bug in its charm."""
    return world.seed(charms.LOGIC_BUG | charms.NO_CROSS_CHECKS)


@pytest.fixture
def heal(world):
    """Return a function that commits the files, and heals the unit tests into a patch or a PR."""

    def heal(files=charms.LOGIC_BUG, *, in_a_pr=False, **variables):
        world.seed(charms.NO_CROSS_CHECKS | ({} if in_a_pr else files))
        if in_a_pr:
            world.pull_request(files)
            return world.parrot("unit", env=variables)
        return world.parrot("unit", "--dry-run", env=variables)

    return heal
