"""What the juju and kubectl guards share."""

from collections.abc import Sequence


def bare_command(words: Sequence[str], program: str, flags: tuple[str, str], own: str) -> list[str]:
    """Without the program's name, and without a flag that only names the test model again."""
    kept = list(words[1:] if list(words[:1]) == [program] else words)
    for flag in flags:
        if flag in kept and kept[kept.index(flag) + 1 :][:1] == [own]:
            del kept[kept.index(flag) : kept.index(flag) + 2]
    return [word for word in kept if word != f"{flags[1]}={own}"] or [""]
