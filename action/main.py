"""Start the action's steps from this checkout, whatever its folder is called."""

import importlib.util
import sys
from pathlib import Path

spec = importlib.util.spec_from_file_location("parrot", Path(__file__).parents[1] / "__init__.py")
assert spec and spec.loader
sys.modules["parrot"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["parrot"])

importlib.import_module("parrot._cli.action").main(sys.argv[1])
