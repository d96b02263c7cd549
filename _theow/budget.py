from parrot._llm.budget import Budget  # noqa: F401  MOVED
