"""Run the two Python steps of action.yml, whose inputs arrive as PARROT_INPUT_* variables.

The first step has only the standard library, so that a green job installs nothing. The second
imports the rest of parrot when it needs it.
"""

import json
import os
import pickle
import shlex
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from parrot._base.charm import slug
from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.options import Collection, Deliver, Options, Signing
from parrot._cli import exit_code_of
from parrot._cli.failed_commit import require_the_failed_commit
from parrot._cli.tidying import tidy_charm
from parrot._delivery.target import ref_to_check_out
from parrot._pipeline.first_run import destroy_model, first_run
from parrot._pipeline.heal import heal
from parrot._pipeline.passed import save_passed
from parrot._report.output import results_folder
from parrot._report.result import MAX_REPORT_BYTES, Outcome
from parrot._report.workflow import append_to_workflow_file, set_outputs


def main(step: str) -> None:
    sys.exit(exit_code_of(_first if step == "first" else _second))


def _input(name: str) -> str:
    return os.environ.get(f"PARROT_INPUT_{name.upper().replace('-', '_')}", "").strip()


def _choice(name: str, *choices: str) -> str:
    value = _input(name)
    if value not in choices:
        raise SetupError(f"the input {name} is {value!r}; use {', '.join(filter(None, choices))}")
    return value


def _is_set(name: str) -> bool:
    return _choice(name, "true", "false", "") == "true"


def _output(name: str, value: object) -> None:
    append_to_workflow_file("GITHUB_OUTPUT", f"{name}={''.join(str(value).splitlines())}\n")


def _paths(name: str) -> tuple[Path, ...]:
    return tuple(map(Path, filter(None, map(str.strip, _input(name).splitlines()))))


def _words(name: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(_input(name)))
    except ValueError as error:
        raise SetupError(f"the input {name} cannot be split into arguments: {error}") from None


def _path(name: str) -> Path | None:
    return Path(_input(name)) if _input(name) else None


def _mode() -> str:
    return _choice("mode", "heal", "fix", "publish", "tidy", "locate")


def _form() -> Deliver:
    return Deliver.PATCH if _is_set("dry-run") else Deliver(_choice("deliver", *Deliver))


def _signing() -> Signing:
    return Signing(_is_set("sign-commits"), _is_set("sign-off"))


def _options() -> Options:
    name = _choice("collection", *Collection, "integration").replace("integration", "itest")
    is_itest = name == Collection.ITEST
    return Options(
        Collection(name),
        _path("charm-path") or Path(),
        _form(),
        suite=_input("suite") if is_itest else "",
        output_dir=_path("output-dir"),
        failed_log=_path("failed-log"),
        extra_index=_paths("extra-index"),
        fail_on_flaky=_is_set("fail-on-flaky"),
        destroy_model=_is_set("destroy-model") and is_itest,
        env=_input("env"),
        signing=_signing(),
        pytest_args=_words("pytest-args") if is_itest else (),
    )


def _first() -> int:
    """Run tox, and set the output `work` if there is something for the installed parrot to do."""
    mode, form = _mode(), _form()
    if mode == "locate":
        _output("ref", ref_to_check_out(os.environ))
        return 0
    options = _options() if mode == "heal" or _input("collection") else None
    if options and mode in ("fix", "tidy"):
        raise SetupError(f"the mode {mode} is for every check; leave out the input collection")
    if mode in ("heal", "fix"):
        require_the_failed_commit(_paths("charm-path") or [Path()], form, os.environ)
    scratch = Path(tempfile.mkdtemp(prefix="parrot-", dir=os.environ.get("RUNNER_TEMP")))
    folder = (_path("output-dir") or scratch / "output").resolve()
    subject = f"parrot {mode}"
    if options:
        subject = (
            f"parrot {options.charm_path} {options.collection} {_input('suite')} {options.env}"
        )
    _output("scratch", scratch)
    _output("output-dir", folder)
    _output("artifact", _input("artifact-name") or slug(subject))
    if mode == "heal" and options:
        is_green = not options.failed_log and _passes(options, scratch, folder)
    else:
        is_green = mode == "tidy" or bool(options and _has_passed(folder))
    if not is_green:
        _output("work", "true")
        if mode != "publish":
            _output("upload", "true")
        return 0
    set_outputs(Outcome.PASSED)
    try:
        if form.is_to_a_forge and options:
            tidy_charm(options.collection, options.charm_path, options.suite, options.env)
        elif form.is_to_a_forge:
            tidy_charm(None, Path(), "")
    except Exception as error:  # not even a bug may turn a green check red
        say(f"warning: could not tidy up after earlier runs: {error}")
    return 0


def _passes(options: Options, scratch: Path, folder: Path) -> bool:
    """Run the check. If it fails, leave its log and its start in `scratch` for the second step."""
    with first_run(options._replace(destroy_model=False), os.environ) as first:
        if not first.is_green:
            assert first.finished
            with (scratch / "tox.log").open("wb") as log:
                for stream in (first.finished.stdout, first.finished.stderr):
                    shutil.copyfileobj(stream.rewound(), log)
            (scratch / "start.pickle").write_bytes(pickle.dumps(first.start))
            return False
    if options.destroy_model:
        destroy_model(first.check)
    if options.deliver is Deliver.PATCH:  # the publishing job learns from this that it may tidy up
        save_passed(first._replace(options=options._replace(output_dir=folder)))
        _output("upload", "true")
    return True


def _second() -> int:
    """Heal or publish, now that parrot's dependencies are installed."""
    if _mode() == "publish":
        from parrot._cli.forge_commands import publish_for_the_event

        # One check's result is for one charm, which is the root unless another is named.
        charms = _paths("charm-path") or ([Path()] if _input("collection") else [])
        form = Deliver.SUGGEST if _form() is Deliver.SUGGEST else Deliver.PR
        return publish_for_the_event([Path(_input("output-dir"))], charms, form, _signing())
    for folder in _paths("extra-index"):
        if not folder.is_dir():
            raise SetupError(f"the input extra-index names {folder}, which is not a folder")
    if _mode() == "fix":
        from parrot._pipeline.pipeline import Request, fix

        request = Request(
            _form(),
            _paths("charm-path"),
            _is_set("all"),
            _path("output-dir"),
            _paths("extra-index"),
            _is_set("fail-on-flaky"),
            _signing(),
        )
        return fix(request, os.environ)
    options, scratch = _options(), Path(_input("scratch"))
    start = None if options.failed_log else pickle.loads((scratch / "start.pickle").read_bytes())
    log = options.failed_log or scratch / "tox.log"
    return heal(options._replace(failed_log=log), os.environ, start)


def _has_passed(folder: Path) -> bool:
    """Return True if the folder holds the report of a check that passed."""
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        path = results_folder(folder) / "report.json"
        if path.is_file() and path.stat().st_size <= MAX_REPORT_BYTES:
            return json.loads(path.read_bytes()).get("outcome") == Outcome.PASSED
    return False
