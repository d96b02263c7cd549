"""The only place that touches theow's private names."""

from parrot._theow.import_shim import import_theow

import_theow()
