"""Load the shipped rules, PARROT_HOME's and a repository's. A bad file is reported and skipped."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from parrot._base.options import Collection
from parrot._base.patterns import compile_pattern, require_a_sane_size
from parrot._base.settings import PACKAGE
from parrot._python.imports import Import
from parrot._rules.registries import Function, Registries, parameters, typed_params
from parrot._rules.repository_rules import FOLDER, RuleFiles
from parrot._rules.schema import (
    MAX_RULE_BYTES,
    PLACEHOLDER,
    LLMSpec,
    RuleError,
    RuleSpec,
    Step,
    line_of,
    parse_rule,
)
from parrot._rules.scripts import Script, scripts_in

RULE_FILE = re.compile(r"(.+?)(\.rule)?\.ya?ml", re.IGNORECASE)
_BACKUP_ENDINGS = ("~", ".bak", ".orig")
_REWRITES = ("replace_text", "rewrite_code", "rename_symbol", "rename_keyword")
_OPTIONS = ("only", "imports", "transform", "where", "unless", "flag", "functions")
# A Python action may have the name of any other built-in one, so that a release which adds an
# action breaks no rules repository.
_CORE_ACTIONS = {
    *("replace_text", "rewrite_code", "ruff_fix", "format_code", "codespell_fix"),
    *("refresh_lock", "retry", "run_command", "write_file"),
}


@dataclass(frozen=True)
class Rule:
    """A rule whose actions, tools and prompt have all been found."""

    spec: RuleSpec
    path: Path | None = None
    prompt: str = ""
    scripts: tuple[Script, ...] = ()
    """The Python actions that the rule calls."""
    kept_in: str = ""
    """For a repository's own rule, where it was read: a branch and commit, or the checkout."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def is_learned(self) -> bool:
        """True if an LLM wrote the rule."""
        return self.spec.origin is not None or "learned" in self.spec.tags

    @property
    def provenance(self) -> str:
        """Where a repository's rule or a learned one came from. A report tells its reader that."""
        if self.kept_in:
            learned = f", {self.spec.origin}" if self.spec.origin else ""
            return f"{self.path} on {self.kept_in}{learned}"
        if self.is_learned:
            return str(self.spec.origin or "its file does not say where it came from")
        return ""

    @property
    def is_shipped(self) -> bool:
        return _is_shipped(self.path)

    @property
    def is_of_the_pack(self) -> bool:
        """True for the shipped rules that rewrite code."""
        return "pack" in self.spec.tags and self.is_shipped


@dataclass
class Library:
    """The rules and Python actions that parrot knows, and the problems met in loading them."""

    home: Path
    registries: Registries
    rules: dict[str, Rule] = field(default_factory=dict)
    scripts: dict[str, Script] = field(default_factory=dict)
    disabled: dict[str, str] = field(default_factory=dict)
    """The name of each disabled rule, with the reason that its marker file gives."""
    problems: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, home: Path, registries: Registries) -> Self:
        library = cls(home, registries)
        roots = list(dict.fromkeys((PACKAGE, home)))
        for root in roots:
            for path in sorted(root.glob("actions/*.py")):
                library._try(library._add_scripts, path)
        for root in roots:
            for path in _possible_rule_files(root):
                is_in_place = path.parent == root / "rules"
                if is_in_place and path.suffix == ".disabled":
                    library._try(library._add_disabled, path)
                elif is_in_place and RULE_FILE.fullmatch(path.name):
                    library._try(library._add_rule, path)
                else:
                    library._try(_report_misplaced, path)
        return library

    def add_from_repository(self, files: RuleFiles, kept_in: str) -> None:
        """Add a repository's own rules. `kept_in` says where the files were read."""
        for path, data in files.items():
            if data is not None and (path.name.startswith(".") or path.suffix == ".md"):
                continue
            if path.name.endswith(_BACKUP_ENDINGS):
                continue
            try:
                rule = self.repository_rule(path, data, kept_in)
                self.rules[rule.name] = rule
            except RuleError as error:
                self.problems.append(f"{path}:{error.line}: {error.reason}")

    def is_home_of(self, root: Path) -> bool:
        """Return whether PARROT_HOME is this repository's `.parrot`, and so has its rules."""
        return self.home == (root / FOLDER.parent).resolve()

    def taken_by(self, name: str) -> Rule | None:
        """Return the rule that has this name, or one that a reader would take for it."""
        alike = (each for each in self.rules if _plain_name(each) == _plain_name(name))
        return next((self.rules[each] for each in alike), None)

    def active(self, collection: Collection, off: tuple[str, ...] = ()) -> list[Rule]:
        """Return the enabled rules of a collection, in the order in which they are tried."""
        chosen = [
            rule
            for name, rule in self.rules.items()
            if self.serves(rule.spec, collection) and name not in self.disabled and name not in off
        ]
        return sorted(chosen, key=lambda rule: rule.spec.order)

    def serves(self, spec: RuleSpec, collection: Collection) -> bool:
        if spec.collection == "default":
            return not set(spec.tags).isdisjoint(self.registries.mark(collection).tags)
        return spec.collection in ("all", collection)

    def collections_of(self, spec: RuleSpec) -> list[Collection]:
        return [collection for collection in Collection if self.serves(spec, collection)]

    def _try(self, add: Callable[[Path], None], path: Path) -> None:
        try:
            add(path)
        except RuleError as error:
            self.problems.append(f"{path}:{error.line}: {error.reason}")

    def _add_scripts(self, path: Path) -> None:
        for script in scripts_in(read_bounded(path)):
            is_reserved = script.name in _CORE_ACTIONS
            if is_reserved or self.scripts.setdefault(script.name, script) != script:
                raise RuleError(f"another action is already called {script.name}")

    def _add_disabled(self, path: Path) -> None:
        self.disabled[path.stem] = read_bounded(path).decode(errors="replace").strip()

    def _add_rule(self, path: Path) -> None:
        """Add a rule. One in PARROT_HOME takes the place of a shipped rule of the same name."""
        rule = self.read_rule(path)
        first = self.rules.setdefault(rule.name, rule)
        if first.spec == rule.spec:
            return
        if first.is_shipped == rule.is_shipped:
            raise RuleError(f"{first.path} already defines {rule.name}; choose another name")
        self.rules[rule.name] = rule

    def read_rule(self, path: Path, extra: tuple[Script, ...] = ()) -> Rule:
        """Read a rule file, which may also call the `extra` Python actions. Raises RuleError."""
        data = read_bounded(path)
        return self.link(_parse_file(path, data), data, path, extra)

    def repository_rule(self, path: Path, data: bytes | None, kept_in: str) -> Rule:
        """Parse a rule that may use only the built-in actions, and only a name that is free."""
        if data is None:
            raise RuleError("it is a link, or cannot be read; keep the rule in a plain file")
        if path.parent != FOLDER or not RULE_FILE.fullmatch(path.name):
            raise RuleError(f"only a file such as {FOLDER}/NAME.rule.yaml is loaded")
        spec = _parse_file(path, data)
        other = self.taken_by(spec.name)
        if other:
            owner = f"the shipped rule {other.name}" if other.is_shipped else other.path
            reason = f"its name is taken by {owner}; choose another"
            raise RuleError(reason, line_of(data, ("name",)))
        if spec.llm_config:
            reason = "a repository's rule may not have llm_config; keep it in PARROT_HOME"
            raise RuleError(reason, line_of(data, ("llm_config",)))
        built_in = self.registries.actions
        for index, step in enumerate(spec.then):
            if step.action not in built_in:
                reason = f"a repository's rule may use only {', '.join(sorted(built_in))}"
                raise RuleError(f"{step.action}: {reason}", line_of(data, ("then", index)))
        # With no Python actions at hand, each name means the built-in action.
        return replace(replace(self, scripts={}).link(spec, data, path, ()), kept_in=kept_in)

    def link(
        self, spec: RuleSpec, data: bytes, path: Path | None, extra: tuple[Script, ...]
    ) -> Rule:
        """Find the actions, tools and prompt that a rule names. `data` is the rule's text."""
        if not self.collections_of(spec):
            raise RuleError("set `collection` to lint, static, unit, itest or all")
        if spec.llm_config:
            self._check_tools(spec.llm_config, spec.collection, data)
            return Rule(spec, path, self._prompt(spec.llm_config, data, path))
        reserved = self.registries.reserved
        scripts = self.scripts | {each.name: each for each in extra if each.name not in reserved}
        if _is_shipped(path) and spec.origin is None:  # such a rule means the built-in action
            scripts = {name: script for name, script in scripts.items() if name not in reserved}
        for index, step in enumerate(spec.then):
            try:
                self._check_step(step, scripts)
            except (TypeError, ValueError) as error:
                raise RuleError(f"{step.action}: {error}", line_of(data, ("then", index))) from None
        used = tuple(scripts[step.action] for step in spec.then if step.action in scripts)
        return Rule(spec, path, scripts=used)

    def _check_step(self, step: Step, scripts: Mapping[str, Script]) -> None:
        if step.action in scripts:
            return
        action = self.registries.steps.get(step.action)
        if action is None:
            names = sorted([*self.registries.reserved, *scripts])
            raise ValueError(f"no such action; there are {', '.join(names)}")
        parameters(action).bind(**step.params)
        if step.action in _REWRITES:
            _check_rewrite(step, action)

    def _check_tools(self, llm: LLMSpec, collection: str, data: bytes) -> None:
        denied = set(llm.tools) - self.registries.tools_for_llm(collection)
        if denied:
            reason = f"an LLM may not have {', '.join(sorted(denied))} here"
            raise RuleError(reason, line_of(data, ("llm_config", "tools")))

    def _prompt(self, llm: LLMSpec, data: bytes, rule_path: Path | None) -> str:
        if not llm.prompt_template.startswith("file://"):
            return llm.prompt_template
        name = llm.prompt_template.removeprefix("file://")
        for root in (PACKAGE,) if _is_shipped(rule_path) else (self.home, PACKAGE):
            path = (root / name).resolve()
            if path.is_relative_to(root / "prompts") and path.is_file():
                return read_bounded(path).decode("utf-8-sig", errors="replace")
        reason = f"the prompt {name} is not a file under prompts/"
        raise RuleError(reason, line_of(data, ("llm_config",)))


def _parse_file(path: Path, data: bytes) -> RuleSpec:
    spec = parse_rule(data)
    if spec.name != RULE_FILE.sub(r"\1", path.name):
        reason = f"the rule is named {spec.name}, so call its file {spec.name}.rule.yaml"
        raise RuleError(reason, line_of(data, ("name",)))
    return spec


def _plain_name(name: str) -> str:
    return name.lower().replace("-", "_")


def _possible_rule_files(root: Path) -> list[Path]:
    """Return the files under rules/, or with no such folder, those that may be meant for it."""
    if not (root / "rules").is_dir():
        return sorted([*root.glob("*.rule.y*ml"), *root.glob("*/*.rule.y*ml")])
    paths = {*root.glob("rules/**/*"), *root.glob("rules/*/*")}  # `**` follows no symlink
    return sorted(
        path
        for path in paths
        if not path.is_dir() and not path.is_relative_to(root / "rules/ephemeral")
    )


def _report_misplaced(path: Path) -> None:
    """Raise RuleError for a rule that is not loaded because of its folder or its file's name.

    A subfolder may hold drafts or retired rules, so it would not be safe to load them.
    """
    if path.name.startswith(".") or path.name.endswith(_BACKUP_ENDINGS):
        return
    if path.suffix == ".disabled":
        raise RuleError("it disables a rule only if it is directly in PARROT_HOME's rules/")
    if ".rule" in path.name.lower() or holds_a_rule(path):
        name = path.name.partition(".")[0]
        raise RuleError(f"to have it loaded, make it rules/{name}.rule.yaml in PARROT_HOME")


def holds_a_rule(path: Path) -> bool:
    try:
        parse_rule(read_bounded(path))
    except RuleError:
        return False
    return True


def _check_rewrite(step: Step, action: Function) -> None:
    """Check a rewrite's params, except what a capture fills in when the rule runs."""
    params = step.params
    fixed = {name: value for name, value in params.items() if name in _OPTIONS}
    typed_params(action, fixed)
    imports = params.get("imports", ())
    if not PLACEHOLDER.search(str(imports)):
        Import.parse(imports)
    patterns = [*(params.get("where") or {}).values(), params.get("unless", "")]
    for pattern in patterns:
        compile_pattern(pattern)
    pattern, template = str(params.get("pattern")), str(params.get("replacement"))
    for name in params.get("where") or ():
        if not re.search(rf"\${re.escape(name)}\b", pattern):
            raise ValueError(f"where: the pattern has no capture called {name}")
    for name in map(str, params.get("transform") or ()):
        if name not in re.findall(r"[$\\<{](\w+)", template):
            raise ValueError(f"transform: the replacement has no capture called {name}")
    if step.action == "replace_text":
        require_a_sane_size(str(params["pattern"]))


def _is_shipped(rule_path: Path | None) -> bool:
    return rule_path is not None and rule_path.parent == PACKAGE / "rules"


def read_bounded(path: Path) -> bytes:
    """Read enough of a file to parse it, or to know that it is too large."""
    try:
        with path.open("rb") as stream:
            return stream.read(MAX_RULE_BYTES + 1)
    except OSError as error:
        raise RuleError(f"cannot read it: {error.strerror}") from None
