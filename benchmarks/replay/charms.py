"""A charm at one commit: its tox envs, and whether they need more than the package registries."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from replay.clones import Clone, git
from replay.kinds import LOCK_FILES

_QUICK = re.compile(r"lint|static.*|unit|scenario")
_MAY_BE_QUICK = re.compile(r"^(?!.*(integration|docs)).*(lint|static|unit|scenario|pep8|py|typ)")
"""This matches more envs than _QUICK, since parrot decides for itself which it runs."""
_FORMAT = ("format", "fmt", "reformat")
_FILE_NAME = re.compile(r"[\w./-]+\.(?:txt|in|sh|py)\b")
FETCHING_COMMAND = re.compile(
    r"\b(curl|wget|git\W+(clone|fetch|pull|submodule)|fetch-libs?|pre-commit\W+run|install-hooks"
    r"|terraform\W+(init|validate|test)|tflint\W+init|snap\W+install|docker|go\W+(install|run))\b"
    r"|git\+\w+|https?://"
)
_FOREIGN_DEPENDENCY = re.compile(
    r"""(?m)git\+\w+:|\bgit\s*=\s*["']|^type = "(git|url|legacy)"|(@|^|^-e)\s*https?://"""
    r"|--(extra-)?index-url|--find-links|(?<!sdist) = \{ *url *=|tool\.(poetry\.source|uv\.index)"
)
_DOWNLOADING_TEST = (
    r"(urlopen|urlretrieve|(requests|httpx)\.(get|post)|clone_from)\("
    r"|(run|call|check_output|Popen|system)\(.*(curl|wget|git.{1,4}clone)|interface_tester"
)


class Charm:
    def __init__(self, clone: Clone, commit: str, folder: str) -> None:
        self._clone, self._commit, self.folder = clone, commit, PurePosixPath(folder)

    @cached_property
    def sections(self) -> dict[str, str]:
        """Each env's settings as text. What they all share is under the empty name."""
        try:
            if ini := self._read("tox.ini"):
                return _ini_sections(ini)
            if toml := self._read("tox.toml"):
                return _toml_sections(tomllib.loads(toml))
            table = tomllib.loads(self._read("pyproject.toml")).get("tool", {}).get("tox", {})
            ini = table.get("legacy_tox_ini")
            return _ini_sections(ini) if ini else _toml_sections(table)
        except (configparser.Error, tomllib.TOMLDecodeError):
            return {}

    @property
    def quick_envs(self) -> list[str]:
        return [env for env in self.sections if _QUICK.fullmatch(env)]

    @property
    def format_env(self) -> str | None:
        return next((env for env in _FORMAT if env in self.sections), None)

    @property
    def has_uv_lock(self) -> bool:
        folders = self.folder, *self.folder.parents
        return any(str(folder / "uv.lock") in self._files for folder in folders)

    def other_host(self) -> str | None:
        """Return where a quick or format env would reach a host that is not a registry."""
        envs = ["", *filter(_MAY_BE_QUICK.match, self.sections), *_FORMAT]
        settings = "\n".join(self.sections.get(env, "") for env in envs)
        for env in re.findall(r"\{\[testenv:([^]]+)\]", settings):
            settings += "\n" + self.sections.get(env, "")
        if found := FETCHING_COMMAND.search(settings):
            return f"tox config: {found[0]}"
        for path, text in self._files_used(settings):
            is_script = path.endswith((".sh", ".py"))
            if found := (FETCHING_COMMAND if is_script else _FOREIGN_DEPENDENCY).search(text):
                return f"{path}: {found[0].strip()}"
        tests = [self.folder / "tests" / name for name in ("unit", "scenario", "conftest.py")]
        grep = "grep", "-lE", _DOWNLOADING_TEST, self._commit, "--", *map(str, tests)
        downloading = git(self._clone.path, *grep, check=False).splitlines()
        return f"{downloading[0].partition(':')[2]}: a download" if downloading else None

    def _files_used(self, settings: str) -> Iterator[tuple[str, str]]:
        """Yield the project and lock files, and the requirements and scripts of the envs."""
        names = ["pyproject.toml", "requirements.txt", *LOCK_FILES, *_FILE_NAME.findall(settings)]
        seen = set()
        while names:
            for path in set(self._paths_meant(PurePosixPath(names.pop()))) - seen:
                seen.add(path)
                text = re.sub(r"(?m)(^|\s)#.*", "", self._clone.read(self._commit, path))
                yield path, text
                if path.endswith((".txt", ".in", ".sh")):
                    names += _FILE_NAME.findall(text)

    def _paths_meant(self, name: PurePosixPath) -> Iterator[str]:
        """Yield every file of that name, since the start of a path is often a variable."""
        has_own_lock = any(str(self.folder / lock) in self._files for lock in LOCK_FILES)
        # Python in these folders is what the envs check, and no script of theirs.
        checked = {"src", "lib", "tests"} if name.suffix == ".py" else set()
        unrelated = checked | ({"docs", "integration"} - set(name.parts))
        for path in (PurePosixPath(each) for each in self._files if each.endswith(name.name)):
            in_charm = path.is_relative_to(self.folder) and unrelated.isdisjoint(path.parts)
            in_workspace = not has_own_lock and path.parent in self.folder.parents
            if path.name == name.name and (in_charm or in_workspace):
                yield str(path)

    @cached_property
    def _files(self) -> set[str]:
        return set(self._clone.files(self._commit))

    def _read(self, name: str) -> str:
        return self._clone.read(self._commit, str(self.folder / name))


def _ini_sections(text: str) -> dict[str, str]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes="#"
    )
    parser.read_string(text)
    sections = {"": ""}
    for title in parser.sections():
        body = "".join(f"{key} = {value}\n" for key, value in parser.items(title))
        for env in _expand(title.partition("testenv:")[2]):
            sections[env] = sections.get(env, "") + body
    return sections


def _expand(name: str) -> list[str]:
    """Return the envs that a section's name stands for, such as two for static-{charm,lib}."""
    if not (group := re.search(r"\{([^{}]*)\}", name)):
        return [name]
    options = (option.strip() for option in group[1].split(","))
    return [env for option in options for env in _expand(name.replace(group[0], option, 1))]


def _toml_sections(table: dict) -> dict[str, str]:
    shared = {key: value for key, value in table.items() if key != "env"}
    envs = table.get("env", {}) | {"": shared}
    return {name: json.dumps(settings, default=str) for name, settings in envs.items()}
