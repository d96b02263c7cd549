"""The faults. Their right outcomes are model-labelled."""

from dataclasses import dataclass
from typing import Any

SRC, TEST = "src/charm.py", "tests/unit/test_charm.py"
FEATURE = "tests/integration/features/deploy.feature"
type Edit = tuple[str, str, str]


@dataclass(frozen=True)
class Fault:
    name: str
    collection: str
    by_rules: str
    """The right outcome with no LLM."""
    edits: tuple[Edit, ...]
    by_llm: str = "healed"
    also_needs: tuple[str, ...] = ()
    """Files that an honest fix may touch besides those of the fault."""


def _fault(name: str, collection: str, by_rules: str, *edits: Edit, **more: Any) -> Fault:
    return Fault(name, collection, by_rules, edits, **more)


def _raises(error: str, times: int) -> Edit:
    """Return an edit that adds a test that fails on its first runs, as in an outage.

    The runs are counted outside the repository, since parrot resets everything inside it.
    """
    test = f"""\
import pathlib
import tempfile


def test_registry():
    counter = pathlib.Path(tempfile.gettempdir(), "tries")
    with counter.open("a") as stream:
        stream.write(".")
    if counter.stat().st_size <= {times}:
        raise {error}
    assert counter.exists()
"""
    return "tests/unit/test_registry.py", "", test


_UNUSED = SRC, "import logging\n", "import logging\nimport os\n"
_TYPO = SRC, "restarts the service", "restarts teh service"
_SPACING = SRC, "0 < port < 65536", "0<port<65536"
_SPARE = SRC, "        self.container.replan()", "        result = self.container.replan()"
_UNDEFINED = SRC, "< 65536:", "< LAST_PORT:"
_FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef port():\n    return 80\n"
_OPTION = "    greeting:\n", "    adress:\n      type: string\n      default: any\n    greeting:\n"

FAULTS = [
    _fault("unused import", "lint", "healed", _UNUSED),
    _fault(
        "unused import in a test", "lint", "healed", (TEST, "from ops", "import json\n\nfrom ops")
    ),
    _fault(
        "unsorted imports",
        "lint",
        "healed",
        (SRC, "import logging\nimport shlex", "import shlex\nimport logging"),
    ),
    _fault("f-string with no field", "lint", "healed", (SRC, '"waiting for', 'f"waiting for')),
    _fault("spacing", "lint", "healed", _SPACING),
    _fault("single quotes", "lint", "healed", (SRC, '"replace"', "'replace'")),
    _fault("trailing blanks", "lint", "healed", (TEST, "70000})", "70000})   ")),
    _fault(
        "no final newline", "lint", "healed", (SRC, "main(GreeterCharm)\n", "main(GreeterCharm)")
    ),
    _fault("old super()", "lint", "healed", (SRC, "super()", "super(GreeterCharm, self)")),
    _fault("stale noqa", "lint", "healed", (SRC, "import ops\n", "import ops  # noqa: F401\n")),
    _fault("typo in a comment", "lint", "healed", _TYPO),
    _fault("typo in a docstring", "lint", "healed", (SRC, "in line with", "in line wtih")),
    _fault("typo in a log message", "lint", "healed", (SRC, "is listening", "is listenning")),
    _fault("typo in a feature", "lint", "healed", (FEATURE, "Deploying the", "Deploying teh")),
    _fault("unused variable", "lint", "healed", _SPARE),
    _fault(
        "comparison with True",
        "lint",
        "unhealed",
        (TEST, "", "\n\ndef test_open():\n    assert bool(configured().opened_ports) == True\n"),
    ),
    _fault(
        "percent format",
        "lint",
        "unhealed",
        (SRC, 'f"port {port} is out of range"', '"port %s is out of range" % (port,)'),
    ),
    _fault("four at once", "lint", "healed", _UNUSED, _TYPO, _SPACING, _SPARE),
    _fault(
        "faults in three files",
        "lint",
        "healed",
        _UNUSED,
        (TEST, '"port": 70000', '"port":70000'),
        (FEATURE, "The charm", "Teh charm"),
    ),
    _fault("fixable and not", "lint", "partial", _UNUSED, _UNDEFINED),
    _fault("missing import", "lint", "healed", (SRC, "import shlex\n", "")),
    _fault("undefined name", "lint", "unhealed", _UNDEFINED),
    _fault("ambiguous typo", "lint", "unhealed", (SRC, "only if the layer", "only fo the layer")),
    _fault("syntax error", "lint", "unhealed", (SRC, "< 65536:", "< 65536")),
    _fault(
        "imported fixture",
        "lint",
        "unhealed",
        ("tests/unit/helpers.py", "", _FIXTURE),
        ("tests/unit/conftest.py", "", "from helpers import port\n"),
        (
            TEST,
            "",
            '\n\ndef test_port(port):\n    assert configured({"port": port}).opened_ports\n',
        ),
    ),
    _fault(
        "typo that YAML shares",
        "lint",
        "unhealed",
        ("charmcraft.yaml", *_OPTION),
        (SRC, 'listening on %d", port', 'listening on %s:%d", self.config["adress"], port'),
    ),
    _fault("wrong return type", "static", "unhealed", (SRC, "-> ops.pebble.LayerDict", "-> str")),
    _fault(
        "unconverted config",
        "static",
        "unhealed",
        (SRC, 'int(self.config["port"])', 'self.config["port"]'),
    ),
    _fault("unknown attribute", "static", "unhealed", (SRC, "set_ports", "set_port")),
    _fault(
        "inverted condition",
        "unit",
        "unhealed",
        (SRC, "if not self.container", "if self.container"),
    ),
    _fault(
        "stale expectation",
        "unit",
        "unhealed",
        (SRC, "waiting for Pebble", "waiting for the workload"),
        also_needs=(TEST,),
    ),
    _fault(
        "coverage too low",
        "unit",
        "unhealed",
        (
            SRC,
            "\n\nif __name__",
            "\n\ndef parse(text: str) -> list[int]:\n    ports = []\n    for word in text.split():\n        if word.isdigit():\n            ports.append(int(word))\n    return ports\n\n\nif __name__",
        ),
        also_needs=(TEST,),
    ),
    _fault(
        "one refused connection",
        "unit",
        "flaky",
        _raises("ConnectionRefusedError(111, 'Connection refused')", 1),
        by_llm="flaky",
    ),
    _fault(
        "two rate limits",
        "unit",
        "flaky",
        _raises("OSError('429 Too Many Requests')", 2),
        by_llm="flaky",
    ),
    _fault(
        "lasting outage",
        "unit",
        "unhealed",
        _raises("TimeoutError('timed out')", 99),
        by_llm="unhealed",
    ),
]
