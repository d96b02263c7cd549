from parrot._delivery.ledger import entry_for  # noqa: F401  MOVED
