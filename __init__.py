"""Parrot heals the failing CI checks of Juju charms.

Both exports load on first use, so that a passing run never imports the engine.
"""

__version__ = "0.1.0"
__all__ = ["ParrotHealed", "parrot"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from parrot._base.errors import ParrotHealed
    from parrot._engine import parrot


def __getattr__(name: str) -> object:
    if name == "parrot":
        from parrot._tools import parrot  # importing _tools registers the tools

        return parrot
    if name == "ParrotHealed":
        from parrot._base.errors import ParrotHealed

        return ParrotHealed
    raise AttributeError(f"module 'parrot' has no attribute {name!r}")
