from parrot._gate.changed_tests import renamed_words  # noqa: F401  MOVED
