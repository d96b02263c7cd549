"""Charm libraries that a charm leaves to `charmcraft fetch-libs`."""

import re
from contextlib import suppress
from pathlib import Path

import yaml

_NOT_FOUND = re.compile(r"(?:No module named|Import|for module named) ['\"](charms\b[\w.]*)['\"]")


def unfetched(charm_path: Path, output: str) -> list[str]:
    """Those that charmcraft.yaml lists and lib/ lacks, if a check has failed to import one."""
    if not (modules := _NOT_FOUND.findall(output)):
        return []
    listed: list[str] = []
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        metadata = yaml.safe_load((charm_path / "charmcraft.yaml").read_bytes())
        listed = [str(each["lib"]) for each in metadata["charm-libs"]]
    missed = []
    for name in listed:
        charm, _, library = name.replace("-", "_").partition(".")
        is_there = any(
            path.stem == library for path in (charm_path / "lib/charms" / charm).glob("v*/*.py")
        )
        if not is_there and any(each.split(".")[1:2] in ([], [charm]) for each in modules):
            missed.append(name)
    return missed
