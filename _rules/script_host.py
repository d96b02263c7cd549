"""Run one Python action, as a child process. The request comes on stdin as JSON."""

import json
import sys
import types
from collections.abc import Callable
from typing import Any


def main() -> None:
    request = json.load(sys.stdin)
    actions: dict[str, Callable[..., Any]] = {}

    def action(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        return lambda function: actions.setdefault(name, function)

    # Actions begin with `from theow import action`, and the real package takes seconds to load.
    sys.modules["theow"] = types.ModuleType("theow")
    vars(sys.modules["theow"])["action"] = action
    exec(compile(request["source"], f"{request['name']}.py", "exec"), {"action": action})
    result = actions[request["name"]](**request["params"])
    if isinstance(result, dict) and result.get("status") == "error":
        sys.exit(str(result))


if __name__ == "__main__":
    main()
