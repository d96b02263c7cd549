from parrot._checks.env_folders import EnvFolders as Envs  # noqa: F401  MOVED
from parrot._checks.tox_config import PROVISIONING_ENV  # noqa: F401  MOVED
