from parrot._gate.project_files import locked_versions  # noqa: F401  MOVED
