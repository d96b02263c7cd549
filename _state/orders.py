"""What a worker tells the healing process, which has no token with which to ask the forge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from parrot._delivery.feedback import Feedback

VARIABLE = "PARROT_WORKER_ORDERS"


@dataclass(frozen=True)
class Orders:
    note: str = ""
    """For the agent, from whoever queued the report."""
    feedback: Mapping[str, Feedback] = field(default_factory=dict)
    """By branch."""

    def as_json(self) -> bytes:
        return TypeAdapter(Orders).dump_json(self)


def read_orders(environ: Mapping[str, str]) -> Orders | None:
    """None unless a worker has started this run."""
    path = environ.get(VARIABLE)
    return TypeAdapter(Orders).validate_json(Path(path).read_bytes()) if path else None
