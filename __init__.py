"""Parrot heals the failing CI checks of Juju charms.

The exports load on first use, so that a passing run never imports the engine.
"""

__version__ = "0.1.0"
__all__ = ["ParrotHealed", "Permission", "Refused", "Site", "parrot"]

_HOMES = {
    "ParrotHealed": "parrot._base.errors",
    "Permission": "parrot._rules.registries",
    "Refused": "parrot._base.errors",
    "Site": "parrot._gate.site",
    "parrot": "parrot._runner",  # importing it registers the actions, the tools and the marks
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from parrot._base.errors import ParrotHealed, Refused
    from parrot._engine import parrot
    from parrot._gate.site import Site
    from parrot._rules.registries import Permission


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'parrot' has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(_HOMES[name]), name)
