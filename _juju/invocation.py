"""What to tell a suite, so that it deploys one build to a kept Juju model with a known name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Self

from parrot._base.errors import SetupError
from parrot._base.settings import CharmSettings
from parrot._juju.offer import JUBILANT_1, JUBILANT_2, Offer, sources_of
from parrot._juju.reads import depends_on
from parrot._juju.suite import Suite

_MODEL = ("--juju-model", "--model")
_KEEP = ("--no-juju-teardown", "--keep-models", "--keep-model")
_CHARM = ("--charm-file", "--charm-path", "--charm_file", "--charm_path")
_CONTROLLER = ("--controller", "--juju-controller")
_SHAPES_A_NEW_MODEL = ("--cloud", "--juju-cloud", "--model-config")
_ADDS_A_MODEL = r"""add_model\(|add-model|get_juju\(\s*(suffix=)?(""|'')"""
_SKIPS = r"\b(skip|skipif|xfail|importorskip|juju_teardown)\b"


class Told(IntEnum):
    """How much a run is told about its Juju model. With nothing, it runs as under bare tox."""

    NOTHING = 0
    NAME = 1
    NAME_AND_KEEP = 2


@dataclass(frozen=True)
class Invocation:
    """An "option" here may also be a variable, where `[tool.parrot]` states one."""

    suite: Suite
    offer: Offer
    stated: CharmSettings
    extra: tuple[str, ...] = ()
    """The arguments after `--`."""
    refused: frozenset[str] = frozenset()
    """Options that seemed to be on offer, until pytest said otherwise."""

    def __post_init__(self) -> None:
        for name in filter(None, self._stated_options):
            if not name.startswith("-") and not self.offer.passes(name):
                raise SetupError(
                    f"[tool.parrot] names the variable {name}, which tox does not pass to the "
                    "suite; add it to pass_env"
                )

    @property
    def why_unnamed(self) -> str | None:
        if self.suite.is_ambiguous:
            return f"several files are called {self.suite.file}; give --suite the path of one"
        if self._is_prefixed and not self.suite.prefix:
            return (
                f"pytest-jubilant cannot make a valid name from {self.suite.file}; rename it with "
                "at most 47 lower-case letters, digits and underscores"
            )
        if self._model_options:
            return None
        if not self.offer.takes_posargs:
            return "the env does not pass {posargs} to pytest; add that to its command"
        return (
            "it found no option for that; add --model to its conftest, "
            "or state its own as model-option in [tool.parrot]"
        )

    @property
    def model(self) -> str | None:
        """The name of parrot's own Juju model."""
        if self.why_unnamed:
            return None
        prefix = self.suite.prefix if self._is_prefixed else None
        return self.suite.model_after(prefix) if prefix else self.suite.model

    def as_written_in(self, charm_path: Path) -> Self:
        return replace(self, offer=replace(self.offer, sources=sources_of(charm_path, self.suite)))

    def tagged(self, tag: str) -> Self:
        return replace(self, suite=replace(self.suite, tag=tag))

    @property
    def can_be_told(self) -> Told:
        """The most that a run can be told, and by its source still test what bare tox would."""
        sources = self.offer.sources
        if not self.their_model and depends_on(sources, self._model_options, is_a_flag=False):
            return Told.NOTHING
        if not self._keep_options:
            return Told.NAME
        may_differ = (
            depends_on(sources, self._keep_options, is_a_flag=True)
            # A skip in a run that was told to keep would call for a second run.
            or any(re.search(_SKIPS, source) for source in sources[:1])
            # A Juju model with a name of the suite's own would be kept too, for the next run.
            or self.offer.mentions(r"""add_model\(\s*(model=)?["']""")
        )
        return Told.NAME if may_differ else Told.NAME_AND_KEEP

    def after_a_skip(self, told: Told) -> Told:
        """What to tell the next run, if code outside the charm may have skipped a test for this."""
        is_a_plugins = not self.stated.model_option and not self.offer.mentions("--(juju-)?model")
        if told is Told.NAME and is_a_plugins and not self.their_model:
            return told if self.offer.mentions(_SKIPS) else Told.NOTHING
        return min(told, Told.NAME)

    @property
    def their_model(self) -> str | None:
        """The Juju model that the env's command, or an argument after `--`, names."""
        for option in reversed(self._model_options):
            if values := _values_of([option], self._given):
                is_a_prefix = self._is_prefixed and option == "--juju-model"
                return self.suite.model_after(values[-1]) if is_a_prefix else values[-1]
        return None

    @property
    def controller(self) -> str:
        """Empty for the current one."""
        return next(reversed(_values_of(_CONTROLLER, self._given)), "")

    @property
    def wants_the_model_made(self) -> bool:
        """False if the suite adds it, or is given settings for it."""
        return not (
            self.offer.mentions(_ADDS_A_MODEL) or _values_of(_SHAPES_A_NEW_MODEL, self._given)
        )

    @property
    def wants_the_runners_arch(self) -> bool:
        """pytest-jubilant 2 gives that constraint to a Juju model that it adds itself."""
        return self._is_prefixed

    def names(self, model: str) -> bool:
        """Whether the suite's source, or one of its arguments, has that Juju model's name."""
        given = [self.their_model or "", *self._given]
        is_given = any(re.split("[=:]", word)[-1] == model for word in given)
        return is_given or self.offer.mentions(f"""["':]{re.escape(model)}["']""")

    @property
    def uses_the_current_model(self) -> bool:
        """Whether the suite may deploy there when it is not told where to."""
        if any(word.startswith("--use-existing") for word in self._given):
            return True
        has_a_plugins = self.offer.options >= JUBILANT_2 or self.offer.options >= JUBILANT_1
        makes_its_own = self.offer.mentions(f"temp_model|{_ADDS_A_MODEL}") or (
            has_a_plugins and not self.offer.mentions(r"Juju\(|Model\(")
        )
        return not makes_its_own

    @property
    def takes_the_build(self) -> bool:
        """Whether the suite is known to deploy the build that it is given."""
        reads_the_variable = self.offer.mentions("""["']CHARM_PATH["']""")
        return bool(self._charm_options) or (reads_the_variable and self.offer.passes("CHARM_PATH"))

    @property
    def own_options(self) -> list[str]:
        return [*self._model_options, *self._keep_options, *self._charm_options]

    def without(self, refused: Iterable[str]) -> Self:
        """After pytest has refused these. The other pytest-jubilant's options may do instead."""
        refused = frozenset(refused)
        if wrong := sorted(refused.intersection(self._stated_options)):
            raise SetupError(f"[tool.parrot] names {wrong[0]}, which the suite does not take")
        options = self.offer.options
        if refused & JUBILANT_2:
            options |= JUBILANT_1
        elif refused & JUBILANT_1:
            options |= JUBILANT_2
        return replace(
            self, offer=replace(self.offer, options=options), refused=self.refused | refused
        )

    def posargs(self, build: Path | None, told: Told = Told.NAME_AND_KEEP) -> list[str]:
        files = [str(self.suite.path)] if self.offer.needs_the_path else []
        for namesake in () if self.suite.is_ambiguous else self.suite.namesakes:
            files += ["--ignore", str(namesake)]
        return [*files, *self.options(build, told)]

    def options(self, build: Path | None, told: Told = Told.NAME_AND_KEEP) -> list[str]:
        """Parrot's own come last, where they win."""
        expressions, words = _without_keywords(self.extra)  # a second -k would replace the first
        chosen = [self.suite.file, *(f"({each})" for each in expressions)]
        given = build_among(self.extra, self.suite.charm_name, self.stated)
        if build and given:
            words = [_with_build(word, given, build) for word in words]
        elif build:
            # With `=`, or pytest takes the file for a test path, and looks there for its settings.
            words += [f"{each}={build}" for each in self._charm_options if each.startswith("-")]
        for name, value in self._for_the_model(told):
            if name.startswith("-"):
                words += filter(None, (name, value))
        return ["-k", " and ".join(chosen), *words]

    def variables(self, build: Path | None, told: Told = Told.NAME_AND_KEEP) -> dict[str, str]:
        pairs = self._for_the_model(told)
        if build:
            pairs += [(name, str(build)) for name in ("CHARM_PATH", *self._charm_options)]
        return {name: value or "1" for name, value in pairs if not name.startswith("-")}

    def _for_the_model(self, told: Told) -> list[tuple[str, str | None]]:
        """A Juju model with no known name is not kept, since nothing could clean it up."""
        if not self.model or told is Told.NOTHING:
            return []
        prefix = self.suite.prefix if self._is_prefixed else None
        names = [
            (option, prefix if prefix and option == "--juju-model" else self.model)
            for option in self._model_options
        ]
        keep = self._keep_options if told is Told.NAME_AND_KEEP else ()
        return [*names, *((option, None) for option in keep)]

    @property
    def _model_options(self) -> list[str]:
        """All of them: with two plugins installed, a suite may use either one's fixture."""
        return self._chosen(self.stated.model_option, _MODEL)

    @property
    def _keep_options(self) -> list[str]:
        return self._chosen(self.stated.keep_option, _KEEP)

    @property
    def _charm_options(self) -> list[str]:
        """None where the env gives one itself, since a suite may count the files it is given."""
        options = self._chosen(self.stated.charm_option, _CHARM)
        return [] if _values_of(options, self.offer.env_args) else options[:1]

    def _chosen(self, stated: str | None, usual: Sequence[str]) -> list[str]:
        if stated is None:
            return [each for each in usual if each in self.offer.options - self.refused]
        can_be_given = self.offer.takes_posargs or not stated.startswith("-")
        return [stated] if stated and can_be_given else []

    @property
    def _is_prefixed(self) -> bool:
        """Whether --juju-model is pytest-jubilant 2's, and so only the start of the name."""
        known = {*self._keep_options, *self.offer.options}
        return "--juju-model" in self._model_options and "--no-juju-teardown" in known

    @property
    def _stated_options(self) -> list[str | None]:
        return [self.stated.model_option, self.stated.keep_option, self.stated.charm_option]

    @property
    def _given(self) -> list[str]:
        return [*self.offer.env_args, *self.extra]


def build_among(args: Sequence[str], charm_name: str, stated: CharmSettings) -> str | None:
    """The packed charm that these arguments name. Of several, the one with the charm's name."""
    values = _values_of([*_CHARM, *filter(None, [stated.charm_option])], args)
    files = [value for value in values if value.endswith(".charm")]
    own = [file for file in files if Path(file).stem.partition("_")[0] == charm_name]
    return next(iter(own or (files if len(files) == 1 else [])), None)


def _without_keywords(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """The expressions of -k, and the other arguments."""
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
    values = []
    for word, following in zip(args, [*args[1:], ""], strict=False):
        option, equals, value = word.partition("=")
        if option in options:
            values.append(value if equals else following)
    return [value for value in values if value]
