import pytest

from parrot._base.charm import Charm
from parrot._base.errors import SetupError
from support.world import write_files


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"justfile": ""}, "with --command"),
        ({"charms/a/tox.ini": "[tox]"}, "such as .*/charms/a$"),
        ({"charmcraft.yaml": ""}, "with --command"),
    ],
)
def test_a_folder_with_no_tox_is_told_what_to_do(tmp_path, files, advice):
    write_files(tmp_path / "a/b/c/d", files)
    with pytest.raises(SetupError, match=f"has no tox configuration .*{advice}"):
        Charm.at(tmp_path / "a/b/c/d")
