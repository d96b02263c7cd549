import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from parrot._pipeline.pool import cores
from support.model import FakeModel
from support.servers import postgres
from support.toolshed import Toolshed, clean_environment
from support.world import World

settings.register_profile(
    "parrot",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("parrot")
gc.set_threshold(50_000)  # as in the command


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a time limit or a package index."""
    return cores() + 1


@pytest.fixture(autouse=True)
def _nothing_of_this_machine(mocker):
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("PARROT_TEST", "PYTEST_"))
    }
    git = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    mocker.patch.dict(os.environ, clean_environment() | kept | git, clear=True)


@pytest.fixture(scope="session")
def toolshed(tmp_path_factory, worker_id):
    if kept := os.environ.get("PARROT_TEST_TOOLSHED"):
        Path(kept).mkdir(parents=True, exist_ok=True)
        return Toolshed(Path(kept).resolve())
    base = tmp_path_factory.getbasetemp()
    return Toolshed(base if worker_id == "master" else base.parent)


@pytest.fixture
def new_world(tmp_path, toolshed):
    made = []

    def make(**options):
        made.append(World(tmp_path / f"w{len(made)}", toolshed, **options))
        return made[-1]

    yield make
    for each in made:
        each.github.close()
        assert each.github.unexpected == []


@pytest.fixture
def world(new_world):
    return new_world()


@pytest.fixture
def model():
    fake = FakeModel()
    yield fake
    fake.close()
    assert fake.overruns == 0, "the model was asked more than its script allows"


@pytest.fixture(scope="session")
def shared_postgres():
    with postgres() as server:
        yield server


@pytest.fixture
def database_url(shared_postgres):
    return shared_postgres.new_database()
