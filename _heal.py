"""One run: check, recover, review, deliver, learn."""

from parrot._checks.first import FirstRun, first_run
from parrot._config import Options


def heal(options: Options) -> int:
    """Returns the exit code, or raises ParrotHealed."""
    with first_run(options) as first:  # 1. Check.
        if not first.is_green:
            return _heal_red(options, first)
        if options.output_dir:
            from parrot._case import save_passed

            save_passed(options, first)
        return 0


def _heal_red(options: Options, first: FirstRun) -> int:
    # Imported here so that a green run pays for none of it, and after the toolchain has begun to
    # ask tox for its config, so that the two overlap.
    from parrot._checks.toolchain import Toolchain

    toolchain = Toolchain(first.check.charm.path)

    from parrot._case import Case
    from parrot._engine import parrot
    from parrot._learning.learn import learn
    from parrot._outcome import deliver, settle
    from parrot._recovery import Recovery
    from parrot._run import start_run
    from parrot._runner import recover

    case = Case(options, first)
    with case.explained(), start_run(case, toolchain) as run:
        recovery = Recovery(run)
        with parrot.driven_by(recovery):
            recover(recovery)  # 2. Recover, and 3. review each attempt.
            fix = settle(run)
            delivery = deliver(run, fix)  # 4. Deliver.
            learn(run, recovery.sessions, delivery)  # 5. Learn.
    return case.exit_code()
