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
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from parrot._base.charm import slug
from parrot._base.command_checks import check_for
from parrot._base.console import say
from parrot._base.errors import Outdated, SetupError
from parrot._base.options import Collection, Deliver, Signing
from parrot._cli.failed_commit import require_the_failed_commit
from parrot._cli.tidying import tidy_after_a_run, tidy_up
from parrot._delivery.target import read_target, ref_to_check_out
from parrot._pipeline import green_path
from parrot._pipeline.exit_codes import exit_code_of
from parrot._pipeline.first_run import destroy_model, first_run, lacks_a_tool_to_start
from parrot._pipeline.request import Charms, OneCheck, Request
from parrot._report.output import results_folder
from parrot._report.result import MAX_REPORT_BYTES, Outcome
from parrot._report.workflow import append_to_workflow_file, set_outputs


def main(step: str) -> None:
    sys.exit(exit_code_of(lambda: _unless_outdated(_first if step == "first" else _second)))


def _unless_outdated(step: Callable[[], int]) -> int:
    """Run a step. With `keep-green`, a newer push or a closed PR is no failure of this job."""
    try:
        return step()
    except Outdated as why:
        if not _is_set("keep-green"):
            raise
        say(str(why))
        return 0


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
    return _choice("mode", "heal", "fix", "publish", "tidy", "locate", "explain")


def _form() -> Deliver:
    return Deliver.PATCH if _is_set("dry-run") else Deliver(_choice("deliver", *Deliver))


def _signing() -> Signing:
    return Signing(_is_set("sign-commits"), _is_set("sign-off"))


def _check() -> OneCheck:
    name = _choice("collection", *Collection, "integration").replace("integration", "itest")
    check = OneCheck(
        Collection(name), _path("charm-path") or Path(), _input("env"), _path("failed-log")
    )
    if check.collection is not Collection.ITEST:
        return check._replace(command=_input("command") or None)
    if _input("command"):
        raise SetupError("itest always runs the env integration; leave out the input command")
    return check._replace(
        suite=_input("suite"),
        pytest_args=_words("pytest-args"),
        destroy_model=_is_set("destroy-model"),
    )


def _request(checks: OneCheck | Charms) -> Request:
    return Request(
        checks,
        _form(),
        _path("output-dir"),
        _paths("extra-index"),
        _is_set("fail-on-flaky"),
        _signing(),
    )


def _first() -> int:
    """Run the check, and set the output `work` if the installed parrot has something to do."""
    mode, form = _mode(), _form()
    follows_a_run = os.environ.get("GITHUB_EVENT_NAME") == "workflow_run"
    if _is_set("keep-green") and (mode == "heal" or not follows_a_run):
        raise SetupError(
            "the input keep-green would hide a failure here; it is for the modes explain, fix and "
            "publish under workflow_run, where your own CI stays red"
        )
    if mode == "locate":
        _output("ref", ref_to_check_out(os.environ))
        return 0
    check = _check() if mode == "heal" or _input("collection") else None
    _request(check or Charms())  # so that a wrong input is reported while the check is green too
    if check and mode in ("fix", "tidy", "explain"):
        raise SetupError(f"the mode {mode} is for every check; leave out the input collection")
    if _input("command") and not check:
        raise SetupError("the input command is for one check; give the input collection too")
    if mode == "explain" and not _follow_the_run():
        return 0
    if mode in ("heal", "fix"):
        require_the_failed_commit(_paths("charm-path") or [Path()], form, os.environ)
    scratch = Path(tempfile.mkdtemp(prefix="parrot-", dir=os.environ.get("RUNNER_TEMP")))
    folder = (_path("output-dir") or scratch / "output").resolve()
    subject = mode
    if check:
        subject = f"{check.charm_path} {check.collection} {_input('suite')} {check.env}"
        if check.command and not check.env:
            subject += check_for(check.command, check.collection, {}).name
    _output("scratch", scratch)
    _output("output-dir", folder)
    _output("artifact", _input("artifact-name") or slug(f"parrot {subject}"))
    if mode == "heal" and check:
        # Only the installed parrot can provide a tool.
        can_run = not check.failed_log and not lacks_a_tool_to_start(check, os.environ)
        is_green = can_run and _passes(check, scratch, folder)
    else:
        is_green = mode == "tidy" or bool(check and _has_passed(folder))
    if not is_green:
        _output("work", "true")
        if mode in ("heal", "fix"):
            _output("upload", "true")
        return 0
    _conclude_a_pass(check)
    return 0


def _conclude_a_pass(check: OneCheck | None) -> None:
    set_outputs(Outcome.PASSED)
    if _form().is_to_a_forge:
        try:
            tidy_up(check)
        except Exception as error:  # not even a bug may turn a green check red
            say(f"warning: could not tidy up after earlier runs: {error}")


def _follow_the_run() -> bool:
    """Tidy up after a run of CI that passed, and return True for one that must be explained."""
    target = read_target(os.environ)
    if not target.run:
        raise SetupError("the mode explain needs a workflow_run event")
    if target.is_fix_branch:
        return False
    if target.run.has_passed:
        tidy_after_a_run(target)
    return target.run.has_failed


def _passes(check: OneCheck, scratch: Path, folder: Path) -> bool:
    """Run the check. If it fails, leave its log and its start in `scratch` for the second step."""
    with first_run(check._replace(destroy_model=False), os.environ, provides=False) as first:
        if not first.is_green:
            assert first.finished
            with (scratch / "tox.log").open("wb") as log:
                for stream in (first.finished.stdout, first.finished.stderr):
                    shutil.copyfileobj(stream.rewound(), log)
                if first.check.command:  # whose code tells whether it has missed a program
                    log.write(f"\nexit code {first.finished.code}\n".encode())
            (scratch / "start.pickle").write_bytes(pickle.dumps(first.start))
            return False
    if check.destroy_model:
        destroy_model(first.check)
    if _form() is Deliver.PATCH:  # the publishing job learns from this that it may tidy up
        green_path.save_passed(first, folder, os.environ)
        _output("upload", "true")
    return True


def _second() -> int:
    """Explain, heal or publish, now that parrot's dependencies are installed."""
    if _mode() == "explain":
        from parrot._cli.explaining import explain_for_the_event

        explain_for_the_event(lambda ref: _output("ref", ref))
        return 0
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
        return _fix(_request(Charms(_paths("charm-path"), _is_set("all"))))
    check, scratch, start = _check(), Path(_input("scratch")), None
    if (scratch / "tox.log").exists():  # so the first step ran the check
        check = check._replace(failed_log=scratch / "tox.log")
        start = pickle.loads((scratch / "start.pickle").read_bytes())
    code = green_path.run(_request(check), os.environ, start)
    if code == 0 and _has_passed(Path(_input("output-dir"))):  # with what parrot has provided
        _conclude_a_pass(check)
    return code


def _fix(request: Request) -> int:
    from parrot._pipeline.pipeline import heal

    summary = heal(request, os.environ)
    if summary.problems or not _is_set("keep-green"):
        return summary.close()
    say(summary.last_line)
    return 0


def _has_passed(folder: Path) -> bool:
    """Return True if the folder holds the report of a check that passed."""
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        path = results_folder(folder) / "report.json"
        if path.is_file() and path.stat().st_size <= MAX_REPORT_BYTES:
            return json.loads(path.read_bytes()).get("outcome") == Outcome.PASSED
    return False
