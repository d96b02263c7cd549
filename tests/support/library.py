"""Rules, loaded against the real engine's registries."""

from parrot import parrot
from parrot._base.settings import PACKAGE
from parrot._rules.library import Library


def load_library(home=PACKAGE):
    return Library.load(home, parrot.registries)
