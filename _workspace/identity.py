"""How parrot signs its commits, and how it knows one of its own again."""

NAME = "parrot"
EMAIL = "parrot@parrot.invalid"


def seal(tree: str, parent: str) -> str:
    """A commit trailer that stops being true when anyone amends or rebases the commit."""
    return f"Parrot-Seal: {tree} {parent}"


def is_sealed(message: str, tree: str, parent: str) -> bool:
    return seal(tree, parent) in message.splitlines()
