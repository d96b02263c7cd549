"""uv's cache, for confined code that cannot download its packages."""

import os

import pytest

from parrot._sandbox import kernel
from parrot._sandbox.sandbox import Area, Sandbox
from support.world import write_files

pytestmark = pytest.mark.skipif(bool(kernel.why_unable()), reason=kernel.why_unable())


def test_confined_uv_gets_a_copy_of_the_users_cache_and_is_set_offline(tmp_path):
    home, copy = tmp_path / "home", tmp_path / "copy"
    write_files(tmp_path, {"home/.cache/uv/wheels/a": "the user's", "copy/a.py": ""})
    environ = {"PATH": os.environ["PATH"], "HOME": str(home)}
    sandbox = Sandbox(Area([copy], [], tmp_path / "checkout"), tmp_path / "box", environ, environ)

    sandbox.copy_uv_cache()
    sandbox.copy_uv_cache()

    def confined(script):
        return sandbox.run(["sh", "-c", script], cwd=copy, env=sandbox.variables).text

    assert confined('cd "$(uv cache dir)" && cat wheels/a && echo x >wheels/a') == "the user's"
    assert (home / ".cache/uv/wheels/a").read_text() == "the user's"
    assert "Offline" in confined("uv cache dir --show-settings")
