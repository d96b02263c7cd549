"""No path leaves the charm."""

import os
from contextlib import suppress
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from parrot._base.errors import Refused
from parrot._gate.policy import resolve_within
from support.world import write_files


@settings(max_examples=200)
@example(parts=["loop", "..", "out", "passwd"])
@given(
    st.lists(
        st.sampled_from(
            ["..", ".", "", "src", "out", "up", "loop", "hidden", ".git", ".env", "charm", "charm2"]
        )
        | st.text(max_size=3),
        max_size=6,
    )
)
def test_no_path_escapes_the_charm(tmp_path, parts):
    charm = tmp_path / "charm"
    if not charm.exists():
        write_files(tmp_path, {"charm/src/a": "", "charm/.env": "", "charm2/a": ""})
        for name, target in {
            "out": "/etc",
            "src/up": "../..",
            "loop": "loop",
            "hidden": ".env",
        }.items():
            (charm / name).symlink_to(target)
    with suppress(Refused):
        real = Path(os.path.realpath(resolve_within("/".join(parts), [charm])))
        assert real.is_relative_to(charm) and not {".env", ".git"} & set(real.parts)
    assert resolve_within("src/../src/a", [charm]) == charm / "src/a"
