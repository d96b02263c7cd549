"""The one place where errors become exit codes. A green run uses this."""

import os
from collections.abc import Callable

from parrot._base import process
from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.signals import raise_on_signals


def exit_code_of(command: Callable[[], int]) -> int:
    """Run a command, say what ended it early if anything did, and end all of its children."""
    raise_on_signals()
    # pydantic would load theow's telemetry library as a plugin, which takes half a second.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "logfire-plugin")
    try:
        return command()
    except Interrupted as signal:
        say("interrupted")
        return signal.exit_code
    except (ParrotError, OSError) as error:
        from parrot._base.redact import Redactor

        say(Redactor.from_environment(os.environ)(str(error)))
        return error.exit_code if isinstance(error, ParrotError) else 1
    except Exception as error:
        _crashed(error)
        return 1
    finally:
        process.stop_all()


def _crashed(error: Exception) -> None:
    from parrot._base.redact import Redactor
    from parrot._report.output import OutputFolder, report_crash

    report_crash(error, OutputFolder(None, os.environ), Redactor.from_environment(os.environ))
