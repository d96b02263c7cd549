"""Settings from flags, the environment and `[tool.parrot]`, each read once."""

import re
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

from parrot._base.console import say
from parrot._base.errors import SetupError

PACKAGE = Path(__file__).resolve().parents[1]
COPILOT_TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
_ENABLED_BY = {
    "copilot": (*reversed(COPILOT_TOKENS), "COPILOT_PROVIDER_BASE_URL"),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "openai-chat": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "mistral": ("MISTRAL_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
    "ollama": ("OLLAMA_BASE_URL",),
}


class Collection(StrEnum):
    LINT = "lint"
    STATIC = "static"
    UNIT = "unit"
    ITEST = "itest"

    @property
    def tox_env(self) -> str:
        return "integration" if self is Collection.ITEST else self.value


def env_name(given: str, collection: Collection) -> str:
    """The one tox env that a run is for."""
    if not given:
        return collection.tox_env
    if collection is Collection.ITEST and given != collection.tox_env:
        raise SetupError("itest always runs the env integration; leave out the env")
    if not re.fullmatch(r"\w[\w.-]{0,99}", given) or given == "ALL":
        raise SetupError(f"{given!r} is not the name of one tox env; run parrot once for each")
    return given


def variant(collection: Collection, suite: str, env: str) -> str:
    """What tells apart the checks of one collection, so that each has its own commit and row."""
    return suite or ("" if env == collection.tox_env else env)


class Deliver(StrEnum):
    PR = "pr"
    SUGGEST = "suggest"
    PATCH = "patch"
    LOCAL = "local"

    @classmethod
    def default(cls, environ: Mapping[str, str]) -> "Deliver":
        return cls.PR if under_actions(environ) else cls.LOCAL

    @property
    def is_to_a_forge(self) -> bool:
        return self in (Deliver.PR, Deliver.SUGGEST)


def under_actions(environ: Mapping[str, str]) -> bool:
    names = ("GITHUB_ACTIONS", "GITEA_ACTIONS", "FORGEJO_ACTIONS")
    return any(environ.get(name) == "true" for name in names)


class Signing(NamedTuple):
    """What a repository can require of commits."""

    signature: bool = False
    sign_off: bool = False


class Options(NamedTuple):
    """What the command line asked for."""

    collection: Collection
    charm_path: Path
    deliver: Deliver
    suite: str = ""
    output_dir: Path | None = None
    failed_log: Path | None = None
    extra_index: tuple[Path, ...] = ()
    fail_on_flaky: bool = False
    destroy_model: bool = False
    env: str = ""
    """The tox env, where it is not the collection's own."""
    signing: Signing = Signing()
    pytest_args: tuple[str, ...] = ()
    """For itest, what stood after `--`."""


class Settings(NamedTuple):
    """The variables that steer a red run."""

    environ: Mapping[str, str]
    llm: str | None
    llm_secondary: str | None
    explore: bool
    home: Path
    embedder: str
    rules_publish: str
    rules_token: str
    llm_timeout: float
    llm_idle_timeout: float
    check_timeout: float
    backoff: float
    agent: str = "builtin"
    named_llms: tuple[str, ...] = ()
    """The LLMs that a variable names. Unlike a default, none of them is ever replaced."""

    @classmethod
    def read(
        cls,
        environ: Mapping[str, str],
        default_llm: str | None = None,
        default_secondary: str | None = None,
    ) -> Self:
        """The default LLMs are the engine's. Its secondary goes with its own provider only."""
        llm = _llm(environ, "PARROT_LLM", default_llm)
        if _provider(llm) != _provider(default_llm):
            default_secondary = None
        secondary = _llm(environ, "PARROT_LLM_SECONDARY", default_secondary)
        home = Path(environ.get("PARROT_HOME") or PACKAGE).expanduser().resolve()
        if not home.is_dir():
            raise SetupError(f"PARROT_HOME is {home}, which is not a folder; check it out first")
        publish = environ.get("PARROT_RULES_PUBLISH", "")
        if publish not in ("", "push", "pr", "off"):
            raise SetupError(f"PARROT_RULES_PUBLISH is {publish!r}; use push, pr or off")
        agent = environ.get("PARROT_AGENT", "").strip().lower() or "builtin"
        if agent not in ("builtin", "aider"):
            raise SetupError(f"PARROT_AGENT is {agent!r}; use builtin or aider")
        in_ci = under_actions(environ) or environ.get("CI", "").lower() in ("true", "1")
        return cls(
            environ=environ,
            llm=llm,
            llm_secondary=secondary if llm else None,
            explore=environ.get("THEOW_EXPLORE") == "1",
            home=home,
            embedder=environ.get("PARROT_EMBEDDER", "").strip(),
            rules_publish=publish or ("push" if in_ci else "local"),
            rules_token=environ.get("PARROT_RULES_TOKEN", ""),
            llm_timeout=seconds(environ, "PARROT_LLM_TIMEOUT", 1800),
            llm_idle_timeout=seconds(environ, "PARROT_LLM_IDLE_TIMEOUT", 180),
            check_timeout=seconds(environ, "PARROT_CHECK_TIMEOUT", 0),
            backoff=seconds(environ, "PARROT_BACKOFF", 2),
            agent=agent,
            named_llms=tuple(
                environ.get(name, "").strip() for name in ("PARROT_LLM", "PARROT_LLM_SECONDARY")
            ),
        )

    @property
    def llms(self) -> list[str]:
        """The primary, and then the secondary."""
        return list(dict.fromkeys(filter(None, (self.llm, self.llm_secondary))))

    def why_not(self, llm: str | None) -> str | None:
        """How to enable an LLM that the chosen agent cannot use as things stand."""
        if self.agent == "aider" and _provider(llm) == "copilot":
            return "Aider cannot use Copilot; choose another LLM with PARROT_LLM"
        return why_no_llm(llm, self.environ)


def _llm(environ: Mapping[str, str], name: str, default: str | None) -> str | None:
    given = environ.get(name, "").strip()
    value = given or default or "none"
    source = name if given else "the engine's LLM"
    if value.lower() == "none":
        return None
    if not all(value.partition("/")):
        raise SetupError(
            f"{source} is {value!r}; use provider/model, such as openai/gpt-6.1-sol, or none"
        )
    if _provider(value) not in _ENABLED_BY:
        raise SetupError(f"{source} is {value!r}; the providers are {', '.join(_ENABLED_BY)}")
    return value


def _provider(llm: str | None) -> str:
    return (llm or "").partition("/")[0]


def why_no_llm(llm: str | None, environ: Mapping[str, str]) -> str | None:
    """How to enable an LLM that cannot be used as things stand."""
    if llm is None:
        return "PARROT_LLM is none; set it to provider/model to enable them"
    provider = _provider(llm)
    names = _ENABLED_BY[provider]
    if provider == "copilot" and "true" in map(environ.get, ("GITEA_ACTIONS", "FORGEJO_ACTIONS")):
        names = ("COPILOT_GITHUB_TOKEN", names[-1])  # there, GITHUB_TOKEN is not for GitHub's eyes
    if any(map(environ.get, names)):
        return None
    return f"{llm} has no credential; set {names[0]}, or choose another LLM with PARROT_LLM"


def state_folder(environ: Mapping[str, str]) -> Path:
    """Where parrot remembers things from one run to the next on this machine."""
    return Path(environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "parrot")


def seconds(environ: Mapping[str, str], name: str, default: float) -> float:
    try:
        value = float(environ.get(name) or default)
    except ValueError:
        value = -1
    if not 0 <= value < 1e7:
        raise SetupError(f"{name} is {environ[name]!r}; give a number of seconds")
    return value


class CharmSettings(NamedTuple):
    """The optional `[tool.parrot]` table of a charm's pyproject.toml."""

    max_files: int = 20
    max_lines: int = 600
    protect: tuple[str, ...] = ()
    allow_suppressions: bool = False
    disable_rules: tuple[str, ...] = ()
    cross_check: tuple[str, ...] | None = None
    """The envs that a fix must not break. None leaves the choice to parrot."""
    # How the integration suite is told each thing: by an option, by a variable, or ("") not at all.
    # None leaves it to parrot to find out.
    model_option: str | None = None
    keep_option: str | None = None
    charm_option: str | None = None

    @classmethod
    def of(cls, charm_path: Path) -> Self:
        path = charm_path / "pyproject.toml"
        return cls.parse(path.read_bytes(), str(path)) if path.is_file() else cls()

    @classmethod
    def before_the_check(cls, charm_path: Path) -> Self:
        """Return the defaults in place of a wrong table, which must not turn a green check red.

        If the check is red, the table is read again, and stops the run before any edit.
        """
        try:
            return cls.of(charm_path)
        except SetupError as error:
            say(f"warning: {error}")
            return cls()

    @classmethod
    def parse(cls, data: bytes, source: str) -> Self:
        import difflib
        import tomllib

        try:
            table = tomllib.loads(data.decode("utf-8-sig")).get("tool", {}).get("parrot", {})
        except (ValueError, AttributeError) as error:
            raise SetupError(f"cannot read [tool.parrot] in {source}: {error}") from None
        if not isinstance(table, dict):
            raise SetupError(f"{source}: tool.parrot is not a table; head it with [tool.parrot]")
        defaults = {name.replace("_", "-"): value for name, value in cls._field_defaults.items()}
        values: dict[str, Any] = {}
        for written, value in table.items():
            key = written.replace("_", "-")
            if key not in defaults:
                close = difflib.get_close_matches(key.lower(), defaults, n=1)
                hint = f"did you mean {close[0]}?" if close else f"use {', '.join(defaults)}"
                raise SetupError(f"{source}: [tool.parrot] has no key {written!r}; {hint}")
            if key != written and key in table:
                raise SetupError(f"{source}: [tool.parrot] has both {key} and {written}; keep one")
            if expected := _mismatch(key, value, defaults[key]):
                raise SetupError(f"{source}: [tool.parrot] {key} is {value!r}; use {expected}")
            values[key.replace("-", "_")] = tuple(value) if isinstance(value, list) else value
        return cls(**values)


def _mismatch(key: str, value: object, default: object) -> str | None:
    if key.endswith("-option"):
        is_a_name = isinstance(value, str) and re.fullmatch(r"--\w[\w-]*|[A-Z][A-Z0-9_]*|", value)
        return None if is_a_name else 'one --option with no value, one VARIABLE, or ""'
    if isinstance(default, bool):
        return None if isinstance(value, bool) else "true or false"
    if isinstance(default, int):
        return None if type(value) is int and value > 0 else "a whole number above 0"
    is_strings = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return None if is_strings else "a list of strings"
