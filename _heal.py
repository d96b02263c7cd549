"""One run: check, recover, review, deliver, learn."""

from parrot._base.settings import Options
from parrot._steps.check import FirstRun, first_run


def heal(options: Options) -> int:
    """Returns the exit code, or raises ParrotHealed."""
    with first_run(options) as first:  # 1. Check.
        if not first.is_green:
            return _heal_red(options, first)
        if options.output_dir:
            from parrot._steps.case import save_passed

            save_passed(options, first)
        return 0


def _heal_red(options: Options, first: FirstRun) -> int:
    # Imported here so that a green run pays for none of it, and after the toolchain has begun to
    # ask tox for its config, so that the two overlap.
    from parrot._checks.toolchain import Toolchain

    toolchain = Toolchain(first.check.charm.path)

    from parrot._engine import parrot
    from parrot._runner import recover
    from parrot._steps.case import Case
    from parrot._steps.learn import learn
    from parrot._steps.recover import Recovery
    from parrot._steps.run import start_run
    from parrot._steps.settle import deliver, settle

    case = Case(options, first)
    with case.explained(), start_run(case, toolchain) as run:
        recovery = Recovery(run)
        with parrot.driven_by(recovery):
            recover(recovery)  # 2. Recover, and 3. review each attempt.
            fix = settle(run)
            delivery = deliver(run, fix)  # 4. Deliver.
            learn(run, recovery.sessions, delivery)  # 5. Learn.
    return case.exit_code()
