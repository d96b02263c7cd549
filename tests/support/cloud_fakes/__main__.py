"""Run as `python cloud_fakes PROGRAM STATE_FILE ARGS`: juju, charmcraft or lxc, with one state."""

import json
import os
import sys
from pathlib import Path

from fake_charmcraft import charmcraft, lxc
from fake_juju import juju

program, state_file, *args = sys.argv[1:]
state = json.loads(Path(state_file).read_text())
state["calls"].append(" ".join([program, *args]))
assert "GITHUB_TOKEN" not in os.environ
try:
    {"juju": juju, "charmcraft": charmcraft, "lxc": lxc}[program](state, args)
except SystemExit as stop:
    if stop.code == 2:
        state["misuse"].append(state["calls"][-1])
    raise
finally:
    Path(state_file).write_text(json.dumps(state))
