"""The only place that touches theow's private names."""

from parrot._theow.imports import import_theow

import_theow()
