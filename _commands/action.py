"""The two Python steps of action.yml. Inputs arrive as PARROT_INPUT_* variables.

`first` has only the standard library, so that a green job installs nothing.
"""

import base64
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from parrot._base.charm import slug
from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import Collection, Deliver, Options
from parrot._commands import exit_code_of
from parrot._commands.tidy import tidy_charm
from parrot._delivery.output import append_to_workflow_file, set_outputs
from parrot._delivery.report import MAX_REPORT_BYTES, Outcome
from parrot._heal import heal
from parrot._steps.check import destroy_model, first_run
from parrot._steps.passed import save_passed
from parrot._workspace.checkout import Checkout
from parrot._workspace.start import Saved, Start


def main(step: str) -> None:
    sys.exit(exit_code_of(_first if step == "first" else _second))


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


def _options() -> Options:
    name = _choice("collection", *Collection, "integration").replace("integration", "itest")
    is_itest = name == Collection.ITEST
    return Options(
        Collection(name),
        Path(_input("charm-path") or "."),
        Deliver.PATCH if _is_set("dry-run") else Deliver(_choice("deliver", *Deliver)),
        suite=_input("suite") if is_itest else "",
        output_dir=Path(_input("output-dir")) if _input("output-dir") else None,
        failed_log=Path(_input("failed-log")) if _input("failed-log") else None,
        extra_index=tuple(
            map(Path, filter(None, map(str.strip, _input("extra-index").splitlines())))
        ),
        fail_on_flaky=_is_set("fail-on-flaky"),
        destroy_model=_is_set("destroy-model") and is_itest,
        env=_input("env"),
    )


def _first() -> int:
    """Run tox, and set `work` if there is something for the installed parrot to do."""
    options = _options()
    scratch = Path(tempfile.mkdtemp(prefix="parrot-", dir=os.environ.get("RUNNER_TEMP")))
    folder = (options.output_dir or scratch / "output").resolve()
    subject = f"parrot {options.charm_path} {options.collection} {_input('suite')} {options.env}"
    _output("scratch", scratch)
    _output("output-dir", folder)
    _output("artifact", _input("artifact-name") or slug(subject))
    if _choice("mode", "heal", "publish") == "publish":
        if not _has_passed(folder):
            _output("work", "true")
            return 0
    elif options.failed_log or not _passes(options, scratch, folder):
        _output("work", "true")
        _output("upload", "true")
        return 0
    set_outputs(Outcome.PASSED)
    if options.deliver is Deliver.PR:
        try:
            tidy_charm(options.collection, options.charm_path, options.suite, options.env)
        except ParrotError as error:
            say(f"warning: could not tidy up after earlier runs: {error}")
    return 0


def _passes(options: Options, scratch: Path, folder: Path) -> bool:
    """If the check is red, the second step finds what it needs in the scratch folder."""
    with first_run(options._replace(destroy_model=False), os.environ) as first:
        if not first.is_green:
            assert first.finished
            with (scratch / "tox.log").open("wb") as log:
                for stream in (first.finished.stdout, first.finished.stderr):
                    shutil.copyfileobj(stream.rewound(), log)
            if first.start:
                (scratch / "start.json").write_text(json.dumps(_start_as_data(first.start)))
            return False
    if options.destroy_model:
        destroy_model(first.check)
    if options.deliver is Deliver.PATCH:  # the publishing job learns from this that it may tidy up
        save_passed(first._replace(options=options._replace(output_dir=folder)))
        _output("upload", "true")
    return True


def _second() -> int:
    """Heal or publish, now that parrot's dependencies are installed."""
    options, scratch = _options(), Path(_input("scratch"))
    if _input("mode") == "publish":
        from parrot._commands.publish import publish

        return publish(Path(_input("output-dir")), options.charm_path)
    for folder in options.extra_index:
        if not folder.is_dir():
            raise SetupError(f"the input extra-index names {folder}, which is not a folder")
    record = scratch / "start.json"
    start = _start_from_data(json.loads(record.read_text())) if record.exists() else None
    log = options.failed_log or scratch / "tox.log"
    return heal(options._replace(failed_log=log), os.environ, start)


def _start_as_data(start: Start) -> dict[str, Any]:
    def encoded(files: Mapping[str, Saved | None]) -> dict[str, Any]:
        return {
            path: [saved.st_mode, base64.b64encode(saved.data).decode()] if saved else None
            for path, saved in files.items()
        }

    return start._asdict() | {
        "checkout": list(map(str, start.checkout)),
        "edited": encoded(start.edited),
        "saved": encoded(start.saved),
    }


def _start_from_data(data: dict[str, Any]) -> Start:
    def decoded(files: dict[str, Any]) -> dict[str, Any]:
        return {
            path: Saved(saved[0], base64.b64decode(saved[1])) if saved else None
            for path, saved in files.items()
        }

    return Start(**data)._replace(
        checkout=Checkout(*map(Path, data["checkout"])),
        edited=decoded(data["edited"]),
        saved=decoded(data["saved"]),
    )


def _has_passed(folder: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        path = folder / "report.json"
        if path.is_file() and path.stat().st_size <= MAX_REPORT_BYTES:
            return json.loads(path.read_bytes()).get("outcome") == Outcome.PASSED
    return False
