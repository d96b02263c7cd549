"""`parrot tidy`."""

import os
from pathlib import Path

from parrot._base.charm import Charm
from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.settings import Collection, env_name, under_actions, variant
from parrot._delivery.context import read_target
from parrot._delivery.tidy import tidy
from parrot._juju.suite import Suite
from parrot._workspace.checkout import find_checkout


def tidy_charm(collection: Collection, charm_path: Path, suite: str, env: str = "") -> int:
    charm = Charm.at(charm_path)
    checkout = find_checkout(charm.path)
    if not checkout or not under_actions(os.environ):
        raise SetupError("tidy works from a workflow's event; run it under Actions, in a checkout")
    suite = Suite.find(charm, suite).file if collection is Collection.ITEST else ""
    charm_dir = charm.path.relative_to(checkout.root).as_posix()
    check = variant(collection, suite, env_name(env, collection))
    say("\n".join(tidy(read_target(os.environ), charm_dir, charm.name, collection, check)))
    return 0
