"""How far a fix reaches: into the build, into what only a new deployment uses, or into an image."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml

from parrot._base.charm import METADATA_FILES
from parrot._workspace.change import Change, Fix

_READ_AT_DEPLOYMENT = (
    *("resources", "containers", "storage", "devices", "subordinate", "assumes"),
    *("base", "bases", "platforms"),
)
_IMAGE_RECIPES = ("rockcraft.yaml", "Dockerfile", "Containerfile")


@dataclass(frozen=True)
class Reach:
    root: Path
    charm_path: Path

    def changes_the_build(self, fix: Fix) -> bool:
        return any(self._in_the_charm(change).parts[0] != "tests" for change in fix)

    def set_up(self, fix: Fix) -> Fix:
        """The changes that a refresh cannot test.

        It keeps the application's images, and a suite skips the steps that deployed them.
        """
        return tuple(filter(self._changes_the_set_up, fix))

    def image_source(self, fix: Fix) -> str | None:
        """A changed file from which an OCI image is built."""
        for change in fix:
            path = self._in_the_charm(change)
            folders = [self.charm_path / folder for folder in path.parents[:-1]]
            is_beside_a_recipe = path.parts[0] not in ("src", "lib", "tests") and any(
                (folder / name).is_file() for folder in folders for name in _IMAGE_RECIPES
            )
            if path.name in _IMAGE_RECIPES or is_beside_a_recipe:
                return change.path
        return None

    def _changes_the_set_up(self, change: Change) -> bool:
        path = self._in_the_charm(change)
        if str(path) in METADATA_FILES:
            return _deployment_keys(change.old) != _deployment_keys(change.new)
        if path.parts[0] != "tests" or path.is_relative_to("tests/unit"):
            return False
        return _without_assertions(change.old) != _without_assertions(change.new)

    def _in_the_charm(self, change: Change) -> PurePosixPath:
        return PurePosixPath((self.root / change.path).relative_to(self.charm_path, walk_up=True))


def _without_assertions(text: str) -> list[str]:
    lines = filter(str.strip, text.splitlines())
    return [line for line in lines if not line.lstrip().startswith("assert ")]


def _deployment_keys(metadata: str) -> object:
    try:
        data = yaml.safe_load(metadata)
        return [data.get(key) for key in _READ_AT_DEPLOYMENT]
    except (yaml.YAMLError, AttributeError):
        return metadata
