from parrot._worker.healer_output import HealerOutput as Output  # noqa: F401  MOVED
