import os

import pytest

from parrot._delivery.hosts import Host
from support.deliveries import FILES, Jobs
from support.github import TOKEN


@pytest.fixture
def jobs(world):
    """Jobs for a pull request that adds FILES."""
    world.commit({"charmcraft.yaml": "name: ports-k8s\n"})
    world.pull_request(FILES)
    return Jobs(world)


@pytest.fixture
def send(jobs):
    return jobs.send


@pytest.fixture
def forge(world):
    os.environ.update(world.env)
    return Host("https://github.com", "acme/charms", False, TOKEN, backoff=0).connect()
