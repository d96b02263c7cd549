"""Build the arguments with which a suite deploys one build to a kept, named Juju model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Self

from parrot._base.errors import SetupError
from parrot._base.settings import CharmSettings
from parrot._checks.commands import option_values
from parrot._juju.suite import Suite
from parrot._juju.suite_inspection import JUBILANT_1, JUBILANT_2, SuiteInfo, depends_on, sources_of

_MODEL = ("--juju-model", "--model")
_KEEP = ("--no-juju-teardown", "--keep-models", "--keep-model")
_CHARM = ("--charm-file", "--charm-path", "--charm_file", "--charm_path")
_CONTROLLER = ("--controller", "--juju-controller")
_SHAPES_A_NEW_MODEL = ("--cloud", "--juju-cloud", "--model-config")
_ADDS_A_MODEL = r"""add_model\(|add-model|get_juju\(\s*(suffix=)?(""|'')"""
_SKIPS = r"\b(skip|skipif|xfail|importorskip|juju_teardown)\b"


class ModelOptions(IntEnum):
    """The options for its Juju model that a run gets. With NONE, it runs as under bare tox."""

    NONE = 0
    NAME = 1
    NAME_AND_KEEP = 2


@dataclass(frozen=True)
class Invocation:
    """The way to call one suite. An "option" may be a variable, if `[tool.parrot]` names one."""

    suite: Suite
    info: SuiteInfo
    stated: CharmSettings
    extra: tuple[str, ...] = ()
    """The arguments after `--`."""
    refused: frozenset[str] = frozenset()
    """Options that the suite seemed to take, until pytest refused them."""

    def __post_init__(self) -> None:
        for name in filter(None, self._stated_options):
            if not name.startswith("-") and not self.info.passes(name):
                raise SetupError(
                    f"[tool.parrot] names the variable {name}, which tox does not pass to the "
                    "suite; add it to pass_env"
                )

    @property
    def why_unnamed(self) -> str | None:
        """The reason why parrot cannot name the suite's Juju model, or None if it can."""
        if self.suite.is_ambiguous:
            return f"several files are called {self.suite.file}; give --suite the path of one"
        if self._is_prefixed and not self.suite.prefix:
            return (
                f"pytest-jubilant cannot make a valid name from {self.suite.file}; rename it with "
                "at most 47 lower-case letters, digits and underscores"
            )
        if self._model_options:
            return None
        if not self.info.takes_posargs:
            return "the env does not pass {posargs} to pytest; add that to its command"
        return (
            "it found no option for that; add --model to its conftest, "
            "or state its own as model-option in [tool.parrot]"
        )

    @property
    def model(self) -> str | None:
        """The name of parrot's own Juju model, or None if it cannot name one."""
        if self.why_unnamed:
            return None
        return self.suite.model_after(self._prefix) if self._prefix else self.suite.model

    def as_written_in(self, charm_path: Path) -> Self:
        """Return the invocation for the suite's sources in this folder, which a fix may change."""
        return replace(self, info=replace(self.info, sources=sources_of(charm_path, self.suite)))

    def tagged(self, tag: str) -> Self:
        """Return the invocation with this tag in the name of its Juju model."""
        return replace(self, suite=replace(self.suite, tag=tag))

    @property
    def safe_model_options(self) -> ModelOptions:
        """The most options with which the suite, going by its source, tests all that it would."""
        sources = self.info.sources
        if not self.users_model and depends_on(sources, self._model_options, is_a_flag=False):
            return ModelOptions.NONE
        if not self._keep_options:
            return ModelOptions.NAME
        may_differ = (
            depends_on(sources, self._keep_options, is_a_flag=True)
            # A skip in a run that was told to keep would call for a second run.
            or any(re.search(_SKIPS, source) for source in sources[:1])
            # A Juju model with a name of the suite's own would be kept too, for the next run.
            or self.info.mentions(r"""add_model\(\s*(model=)?["']""")
        )
        return ModelOptions.NAME if may_differ else ModelOptions.NAME_AND_KEEP

    def after_a_skip(self, level: ModelOptions) -> ModelOptions:
        """Return the options for the next run, after one in which these may have caused a skip."""
        is_the_charms_own = self.stated.model_option or self.info.mentions("--(juju-)?model")
        if level is ModelOptions.NAME and not is_the_charms_own and not self.users_model:
            return level if self.info.mentions(_SKIPS) else ModelOptions.NONE
        return min(level, ModelOptions.NAME)

    @property
    def users_model(self) -> str | None:
        """The Juju model that the env's command, or an argument after `--`, names."""
        for option in reversed(self._model_options):
            values = _values_of([option], self._given)
            if values:
                is_a_prefix = self._is_prefixed and option == "--juju-model"
                return self.suite.model_after(values[-1]) if is_a_prefix else values[-1]
        return None

    @property
    def controller(self) -> str:
        """The controller that the arguments name, or empty for the current one."""
        return next(reversed(_values_of(_CONTROLLER, self._given)), "")

    @property
    def wants_the_model_made(self) -> bool:
        """Whether parrot adds the Juju model, as it does unless the suite is set up to."""
        return not (
            self.info.mentions(_ADDS_A_MODEL) or _values_of(_SHAPES_A_NEW_MODEL, self._given)
        )

    @property
    def wants_the_runners_arch(self) -> bool:
        """Whether the Juju model needs the arch constraint that pytest-jubilant 2 sets."""
        return self._is_prefixed

    def names(self, model: str) -> bool:
        """Return whether the suite's source, or one of its arguments, names that Juju model."""
        given = [self.users_model or "", *self._given]
        is_given = any(re.split("[=:]", word)[-1] == model for word in given)
        return is_given or self.info.mentions(f"""["':]{re.escape(model)}["']""")

    @property
    def uses_the_current_model(self) -> bool:
        """Whether the suite may deploy to the current Juju model when it is given none."""
        if any(word.startswith("--use-existing") for word in self._given):
            return True
        has_a_plugin = self.info.options >= JUBILANT_2 or self.info.options >= JUBILANT_1
        makes_its_own = self.info.mentions(f"temp_model|{_ADDS_A_MODEL}") or (
            has_a_plugin and not self.info.mentions(r"Juju\(|Model\(")
        )
        return not makes_its_own

    @property
    def takes_the_build(self) -> bool:
        """Whether the suite is known to deploy the build that it is given."""
        reads_the_variable = self.info.mentions("""["']CHARM_PATH["']""")
        return bool(self._charm_options) or (reads_the_variable and self.info.passes("CHARM_PATH"))

    @property
    def own_options(self) -> list[str]:
        """The options that parrot itself gives the suite."""
        return [*self._model_options, *self._keep_options, *self._charm_options]

    def without(self, refused: Iterable[str]) -> Self:
        """Return the invocation without these options, and with the other pytest-jubilant's."""
        refused = frozenset(refused)
        wrong = sorted(refused.intersection(self._stated_options))
        if wrong:
            raise SetupError(f"[tool.parrot] names {wrong[0]}, which the suite does not take")
        options = self.info.options
        if refused & JUBILANT_2:
            options |= JUBILANT_1
        elif refused & JUBILANT_1:
            options |= JUBILANT_2
        return replace(
            self, info=replace(self.info, options=options), refused=self.refused | refused
        )

    def posargs(
        self, build: Path | None, level: ModelOptions = ModelOptions.NAME_AND_KEEP
    ) -> list[str]:
        """Return tox's posargs, which select the suite's file and give it the options."""
        files = [str(self.suite.path)] if self.info.needs_the_path else []
        for namesake in () if self.suite.is_ambiguous else self.suite.namesakes:
            files += ["--ignore", str(namesake)]
        return [*files, *self.options(build, level)]

    def options(
        self, build: Path | None, level: ModelOptions = ModelOptions.NAME_AND_KEEP
    ) -> list[str]:
        """Return pytest's options. Parrot's own come last, where they win."""
        expressions, words = _without_keywords(self.extra)  # A second -k would replace the first.
        chosen = [self.suite.file, *(f"({each})" for each in expressions)]
        given = build_among(self.extra, self.suite.charm_name, self.stated)
        if build and given:
            words = [_with_build(word, given, build) for word in words]
        elif build:
            # With `=`, or pytest takes the file for a test path, and looks there for its settings.
            words += [f"{each}={build}" for each in self._charm_options if each.startswith("-")]
        for name, value in self._for_the_model(level):
            if name.startswith("-"):
                words += filter(None, (name, value))
        return ["-k", " and ".join(chosen), *words]

    def variables(
        self, build: Path | None, level: ModelOptions = ModelOptions.NAME_AND_KEEP
    ) -> dict[str, str]:
        """Return the variables that take the place of options."""
        pairs = self._for_the_model(level)
        if build:
            pairs += [(name, str(build)) for name in ("CHARM_PATH", *self._charm_options)]
        return {name: value or "1" for name, value in pairs if not name.startswith("-")}

    def _for_the_model(self, level: ModelOptions) -> list[tuple[str, str | None]]:
        """Return the options for the Juju model, each with its value.

        A Juju model with no known name is not kept, since nothing could clean it up.
        """
        if not self.model or level is ModelOptions.NONE:
            return []
        names = [
            (option, self._prefix if self._prefix and option == "--juju-model" else self.model)
            for option in self._model_options
        ]
        keep = self._keep_options if level is ModelOptions.NAME_AND_KEEP else ()
        return [*names, *((option, None) for option in keep)]

    @property
    def _model_options(self) -> list[str]:
        """Every option for the name. With two plugins, a suite may use either one's fixture."""
        return self._chosen(self.stated.model_option, _MODEL)

    @property
    def _keep_options(self) -> list[str]:
        return self._chosen(self.stated.keep_option, _KEEP)

    @property
    def _charm_options(self) -> list[str]:
        """The option for the build, unless the env gives it, since a suite may count the files."""
        options = self._chosen(self.stated.charm_option, _CHARM)
        return [] if _values_of(options, self.info.env_args) else options[:1]

    def _chosen(self, stated: str | None, usual: Sequence[str]) -> list[str]:
        """Return the option that the charm states, or else the usual ones that the suite takes."""
        if stated is None:
            return [each for each in usual if each in self.info.options - self.refused]
        can_be_given = self.info.takes_posargs or not stated.startswith("-")
        return [stated] if stated and can_be_given else []

    @property
    def _is_prefixed(self) -> bool:
        """Whether --juju-model is pytest-jubilant 2's, and so only the start of the name."""
        known = {*self._keep_options, *self.info.options}
        return "--juju-model" in self._model_options and "--no-juju-teardown" in known

    @property
    def _prefix(self) -> str | None:
        return self.suite.prefix if self._is_prefixed else None

    @property
    def _stated_options(self) -> list[str | None]:
        return [self.stated.model_option, self.stated.keep_option, self.stated.charm_option]

    @property
    def _given(self) -> list[str]:
        return [*self.info.env_args, *self.extra]


def build_among(args: Sequence[str], charm_name: str, stated: CharmSettings) -> str | None:
    """Return the packed charm that the arguments name. Of several, it has the charm's name."""
    values = _values_of([*_CHARM, *filter(None, [stated.charm_option])], args)
    files = [value for value in values if value.endswith(".charm")]
    own = [file for file in files if Path(file).stem.partition("_")[0] == charm_name]
    return next(iter(own or (files if len(files) == 1 else [])), None)


def _without_keywords(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split arguments into the expressions of -k and the others."""
    expressions, others, words = [], [], iter(args)
    for word in words:
        if word.startswith("-k"):
            expressions.append(word[2:].removeprefix("=") or next(words, ""))
        else:
            others.append(word)
    return [each for each in expressions if each.strip()], others


def _with_build(word: str, given: str, build: Path) -> str:
    if word == given:
        return str(build)
    option, _, value = word.partition("=")
    return f"{option}={build}" if value == given else word


def _values_of(options: Sequence[str], args: Sequence[str]) -> list[str]:
    return [value for value in option_values(args, *options) if value]
