"""Make the variables and the home folder that confined code gets in place of the user's."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from parrot._base.redact import Redactor, is_secret_name, without_logins
from parrot._workspace.git_folder import config_string
from parrot._workspace.repo import Repo

INSTALLER_VARIABLE = re.compile(
    r"(UV|PIP|TOX|POETRY|VIRTUALENV|PYENV|SSL_CERT)_\w+|PYTHON\w+|\w+_CA_(BUNDLE|CERTS)"
    r"|LD_LIBRARY_PATH"
)
_BASIC_VARIABLE = re.compile(
    r"PATH|LANG(UAGE)?|LC_\w+|TZ|TERM|USER|LOGNAME|CI|GITHUB_ACTIONS|(?i:(https?|all|no)_proxy)"
)
_LEADS_TO_THE_USERS_FILES = re.compile(
    r"(XDG|SSH|DBUS|GIT_CONFIG)_\w+|\w*CACHE_?(DIR|HOME|PREFIX)|NETRC|TE?MP|PRE_COMMIT_HOME"
    r"|UV_(TOOL|CREDENTIALS)_\w*DIR|POETRY_(HOME|\w+_DIR|VIRTUALENVS_PATH)|\w+_APP_DATA"
    r"|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)"
)
_SETTINGS = (
    *("pip/pip.conf", "uv/uv.toml", "pypoetry/config.toml", "git/ignore", "git/attributes"),
    *("ruff/ruff.toml", "ruff/.ruff.toml", "ruff/pyproject.toml", "mypy/config", "pylintrc"),
    *("black", "pycodestyle"),
)
"""These files under ~/.config decide what is installed, or what a checker says."""
SYSTEM_SETTINGS = tuple(
    Path("/etc", name)
    for name in ("pip.conf", "xdg/pip/pip.conf", "uv/uv.toml", "xdg/uv/uv.toml", "npmrc")
)
_SETTINGS_VARIABLES = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE")
_CACHE_SETTING = re.compile(r"(?m)^\s*cache[-_]dir\s*[=:].*$")
_HARMLESS_GIT_SETTING = re.compile(
    r"core\.(?!askpass|sshcommand|gitproxy|excludesfile|attributesfile|hookspath|worktree).*"
    r"|user\.(name|email)|init\.defaultbranch|extensions\.objectformat|(safe|diff|filter|branch)\..*"
    r"|(remote|submodule)\..*\.(url|fetch|active|promisor|partialclonefilter)"
)


def without_secrets(environ: Mapping[str, str], asked_for: Collection[str]) -> dict[str, str]:
    """Keep the variables that tools need or that the charm's envs ask for, but no secret."""
    redactor, kept = Redactor.from_environment(environ), {}
    for name, value in environ.items():
        is_needed = _BASIC_VARIABLE.fullmatch(name) or INSTALLER_VARIABLE.fullmatch(name)
        if (is_needed or name in asked_for) and not is_secret_name(name):
            value = without_logins(value)
            if not redactor.secrets_in(value):
                kept[name] = value
    return kept


def users_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def settings_files(environ: Mapping[str, str]) -> dict[str, Path]:
    """Return the user's settings files, by where their copies go in the new home."""
    home = users_home(environ)
    config = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    files = {f".config/{name}": config / name for name in _SETTINGS}
    files[".pip/pip.conf"] = home / ".pip/pip.conf"
    files |= {name: Path(environ[name]) for name in _SETTINGS_VARIABLES if environ.get(name)}
    return {name: path for name, path in files.items() if os.path.isfile(path)}  # noqa: PTH113


def uv_config_files(environ: Mapping[str, str]) -> list[Path]:
    """Return the files that configure uv for this user or for the whole machine."""
    own = settings_files(environ)
    files = [own[name] for name in (".config/uv/uv.toml", "UV_CONFIG_FILE") if name in own]
    files += (path for path in SYSTEM_SETTINGS if path.name == "uv.toml")
    shared = environ.get("XDG_CONFIG_DIRS", "").split(os.pathsep)
    files += (Path(folder, "uv/uv.toml") for folder in shared if folder)
    return list(filter(os.path.isfile, files))


def git_config_without_credentials(folder: Path, *scope: str) -> bytes:
    """Return the git config that holds in a folder, as one file with no credential in it."""
    lines = []
    for item in Repo(folder).names("config", *scope, "--includes", "--list", "-z"):
        key, has_value, value = item.partition("\n")
        if _HARMLESS_GIT_SETTING.fullmatch(key):
            section, _, name = key.rpartition(".")
            section, _, subsection = section.partition(".")
            heading = f"{section} {config_string(subsection)}" if subsection else section
            setting = f"{name} = {config_string(value)}" if has_value else name
            lines.append(without_logins(f"[{heading}]\n{setting}\n"))
    return os.fsencode("".join(lines))


def make_home(folder: Path, environ: Mapping[str, str]) -> None:
    """Make `home` and `tmp` in a folder. The home has the user's settings without logins."""
    home = folder / "home"
    home.mkdir(parents=True)
    (folder / "tmp").mkdir()
    for name, original in settings_files(environ).items():
        text = original.read_text(encoding="utf-8", errors="replace")
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(_CACHE_SETTING.sub("", without_logins(text)), encoding="utf-8")
    (home / ".gitconfig").write_bytes(git_config_without_credentials(home))


def moved_to_home(
    folder: Path, variables: Mapping[str, str], environ: Mapping[str, str]
) -> dict[str, str]:
    """Return the variables with every cache and settings file moved to the new home."""
    home, original = folder / "home", users_home(environ)
    moved = {
        name: value
        for name, value in variables.items()
        if not _LEADS_TO_THE_USERS_FILES.fullmatch(name)
    }
    moved |= {name: str(home / name) for name in settings_files(environ) if name in moved}
    moved |= {"HOME": str(home), "TMPDIR": str(folder / "tmp")}
    # What is installed in the user's home stays where it is, to be read.
    data = Path(environ.get("XDG_DATA_HOME") or original / ".local/share")
    if any((data / "uv/python").glob("*/bin")):
        moved.setdefault("UV_PYTHON_INSTALL_DIR", str(data / "uv/python"))
    if any(original.glob(".local/lib/python*")):
        moved.setdefault("PYTHONUSERBASE", str(original / ".local"))
    return moved
