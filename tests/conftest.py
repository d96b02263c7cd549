import gc
import os
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import support.toolshed
from support.model import FakeModel
from support.toolshed import Toolshed, clean_environment
from support.world import World

pytest_plugins = ["support.scripted", "support.laptop"]

settings.register_profile(
    "parrot",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("parrot")
# As in the command. pydantic reads the variable once, which may be before parrot has set it.
gc.set_threshold(50_000)
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "logfire-plugin"


def pytest_addoption(parser):
    parser.addoption(
        "--matrix", action="store_true", help="also run the tests over real tools and servers"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--matrix"):
        config.hook.pytest_deselected(items=[each for each in items if _is_matrix(each)])
        items[:] = [each for each in items if not _is_matrix(each)]


def _is_matrix(item):
    return item.get_closest_marker("matrix") is not None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    support.toolshed.current_test = item


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a time limit or a package index."""
    return (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()) + 1


@pytest.fixture(autouse=True)
def _nothing_of_this_machine(mocker, _shared_temporary_folder):
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("PARROT_TEST", "PYTEST_", "PYDANTIC_"))
    }
    git = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    temporary = {"TMPDIR": str(_shared_temporary_folder)}
    mocker.patch.dict(os.environ, clean_environment() | kept | git | temporary, clear=True)


@pytest.fixture(scope="session")
def _shared_temporary_folder(tmp_path_factory, toolshed):
    return toolshed.temporary_folder(tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="session")
def toolshed(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    folder = Path(os.environ.get("PARROT_TEST_TOOLSHED") or shared).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with closing(Toolshed(folder)) as shed:
        yield shed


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
    from support.servers import postgres  # psycopg is slow to import

    with postgres() as server:
        yield server


@pytest.fixture
def database_url(shared_postgres):
    return shared_postgres.new_database()
