"""The two Python steps of action.yml. Inputs arrive as PARROT_INPUT_* variables.

`first` has only the standard library, so that a green job installs nothing.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from parrot._base.charm import slug
from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import Collection, Deliver, Options
from parrot._commands import exit_code_of
from parrot._commands.tidy import tidy_charm
from parrot._delivery.output import OutputFolder, append_to_workflow_file, set_outputs
from parrot._delivery.report import MAX_REPORT_BYTES, Outcome, new_report
from parrot._steps.check import destroy_model, first_run


def main(step: str) -> None:
    if step == "first":
        sys.exit(exit_code_of(_first))
    from parrot.__main__ import main as command_line

    sys.argv[1:] = _arguments()
    command_line()


def _input(name: str) -> str:
    return os.environ.get(f"PARROT_INPUT_{name.upper().replace('-', '_')}", "").strip()


def _choice(name: str, *choices: str) -> str:
    if (value := _input(name)) not in choices:
        raise SetupError(f"the input {name} is {value!r}; use {', '.join(filter(None, choices))}")
    return value


def _is_set(name: str) -> bool:
    return _choice(name, "true", "false", "") == "true"


def _output(name: str, value: object) -> None:
    append_to_workflow_file("GITHUB_OUTPUT", f"{name}={''.join(str(value).splitlines())}\n")


def _first() -> int:
    """Run tox, and set `work` if there is something for the installed parrot to do."""
    name = _choice("collection", *Collection, "integration").replace("integration", "itest")
    collection, suite = Collection(name), _input("suite")
    charm_path = Path(_input("charm-path") or ".")
    deliver = Deliver.PATCH if _is_set("dry-run") else Deliver(_choice("deliver", *Deliver))
    _is_set("fail-on-flaky")
    scratch = Path(tempfile.mkdtemp(prefix="parrot-", dir=os.environ.get("RUNNER_TEMP")))
    folder = Path(_input("output-dir") or scratch / "output").resolve()
    _output("scratch", scratch)
    _output("output-dir", folder)
    _output("artifact", _input("artifact-name") or slug(f"parrot {charm_path} {name} {suite}"))
    if _choice("mode", "heal", "publish") == "publish":
        if not _has_passed(folder):
            _output("work", "true")
            return 0
    elif _input("failed-log"):
        _output("work", "true")
        _output("upload", "true")
        return 0
    else:
        with first_run(Options(collection, charm_path, deliver, suite)) as first:
            if not first.is_green:
                assert first.finished
                with (scratch / "tox.log").open("wb") as log:
                    for stream in (first.finished.stdout, first.finished.stderr):
                        shutil.copyfileobj(stream.rewound(), log)
                _output("work", "true")
                _output("upload", "true")
                return 0
        if _is_set("destroy-model"):
            destroy_model(first.check)
        if deliver is Deliver.PATCH:  # the publishing job learns from this that it may tidy up
            report = new_report(first, Outcome.PASSED)
            OutputFolder(folder).write("report.json", json.dumps(report.as_data(), indent=2))
            _output("upload", "true")
    set_outputs(Outcome.PASSED)
    if deliver is Deliver.PR:
        try:
            tidy_charm(collection, charm_path, suite)
        except ParrotError as error:
            say(f"warning: could not tidy up after earlier runs: {error}")
    return 0


def _has_passed(folder: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        path = folder / "report.json"
        if path.is_file() and path.stat().st_size <= MAX_REPORT_BYTES:
            return json.loads(path.read_bytes()).get("outcome") == Outcome.PASSED
    return False


def _arguments() -> list[str]:
    charm = f"--charm-path={_input('charm-path') or '.'}"
    if _input("mode") == "publish":
        return ["publish", charm, "--", _input("output-dir")]
    log = _input("failed-log") or Path(_input("scratch"), "tox.log")
    arguments = [_input("collection"), charm, f"--output-dir={_input('output-dir')}"]
    arguments += [f"--failed-log={log}"]
    arguments += ["--dry-run" if _is_set("dry-run") else f"--deliver={_input('deliver')}"]
    arguments += (f"--extra-index={line.strip()}" for line in _input("extra-index").splitlines())
    arguments += ["--fail-on-flaky"] * _is_set("fail-on-flaky")
    if _input("collection") in ("itest", "integration"):
        arguments += [f"--suite={_input('suite')}", *["--destroy-model"] * _is_set("destroy-model")]
    return arguments
