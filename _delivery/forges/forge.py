# ruff: noqa: I001
from parrot._delivery.forge import DeliveryError  # noqa: F401  MOVED
from parrot._delivery.forge import Forge  # noqa: F401  MOVED
from parrot._delivery.forge import Json  # noqa: F401  MOVED
from parrot._delivery.forge import is_a_bot  # noqa: F401  MOVED
