"""Adapt theow to parrot. No other package may use theow's private names."""

from parrot._theow.import_shim import import_theow

import_theow()
