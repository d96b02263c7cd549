"""A `[tool.parrot]` that is wrong."""

from support import charms


def test_wrong_settings_leave_a_green_check_green_and_stop_a_red_one_before_any_edit(world):
    world.seed({"pyproject.toml": charms.PYPROJECT + "[tool.parrot]\nprotects = []\n"})
    ran = world.parrot("fix", "--all")
    assert ran.code == 0 and "did you mean protect?" in ran.stderr

    from_the_root = '[tool.parrot]\nprotect = ["charms/ports/src"]\n'
    world.commit(charms.UNUSED_IMPORT | {"pyproject.toml": charms.PYPROJECT + from_the_root})
    before = world.state()
    ran = world.parrot("lint")
    assert ran.code == 2 and "which matches nothing" in ran.stderr and "write 'src'" in ran.stderr
    assert world.state() == before
