import pytest

from parrot._juju.staging import FixScope
from parrot._workspace.change import Change, File
from support.world import write_files

METADATA = "resources: {image: {upstream-source: a:1}}\nconfig: {options: {port: {default: 1}}}\n"


def fix(path, old="a\n", new="b\n"):
    return (Change(f"charm/{path}", File("100644", old.encode()), File("100644", new.encode())),)


@pytest.mark.parametrize(
    ("change", "needs_a_deployment"),
    [
        (fix("metadata.yaml", METADATA, METADATA.replace("a:1", "a:2")), True),
        (fix("charmcraft.yaml", METADATA, METADATA + "storage: {data: {}}\n"), True),
        (fix("charmcraft.yaml", METADATA, "["), True),
        (fix("charmcraft.yaml", METADATA, METADATA.replace("default: 1", "default: 2")), False),
        (fix("tests/integration/helpers.py", 'TAG = "1"\n', 'TAG = "2"\n'), True),
        (fix("tests/integration/test_a.py", "    assert a == 1\n", "    assert a == 2\n"), False),
        (fix("tests/unit/test_a.py"), False),
        (fix("src/charm.py"), False),
    ],
)
def test_what_only_a_new_deployment_can_test(tmp_path, change, needs_a_deployment):
    assert bool(FixScope(tmp_path, tmp_path / "charm").set_up_changes(change)) == needs_a_deployment


def test_the_sources_of_an_image_are_told_from_the_charms(tmp_path):
    write_files(tmp_path / "charm", {"rockcraft.yaml": "", "app_rock/rockcraft.yaml": ""})
    scope = FixScope(tmp_path, tmp_path / "charm")
    for path in ("rockcraft.yaml", "app_rock/files/start.sh", "image/Dockerfile"):
        assert scope.image_source(fix(path)) == f"charm/{path}"
    for path in ("src/charm.py", "charmcraft.yaml", "templates/app.conf"):
        assert scope.image_source(fix(path)) is None
