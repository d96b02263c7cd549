"""Get a promoted rule into the rules repository, with other jobs doing the same at once."""

import hashlib
import random
import tempfile
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parrot._base.errors import ParrotError
from parrot._base.settings import Settings
from parrot._delivery.context import Host
from parrot._delivery.remote import PushRejected, Remote, origin_url
from parrot._report.markup import block, code
from parrot._report.output import OutputFolder
from parrot._report.result import Learned
from parrot._rules.library import RULE_FILE, Library, Rule
from parrot._rules.schema import RuleError, RuleSpec, parse_rule
from parrot._rules.vetting import covers
from parrot._workspace.change import File
from parrot._workspace.fix import tree_with
from parrot._workspace.repo import FILE, Repo

_RACE_TRIES = 20


def files_of(rule: Rule, known_actions: Container[str] = ()) -> dict[str, str]:
    files = {f"actions/{s.name}.py": s.source for s in rule.scripts if s.name not in known_actions}
    return {f"rules/{rule.name}.rule.yaml": rule.spec.to_yaml(), **files}


def save(home: Path, files: Mapping[str, str]) -> list[Path]:
    """Overwrites nothing."""
    if taken := [name for name in files if (home / name).exists()]:
        raise ParrotError(f"{home / taken[0]} exists; rename the rule or remove that file")
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text, encoding="utf-8")
    return [home / name for name in files]


def keep(rule: Rule, output: OutputFolder) -> Learned:
    """Write the rule to the output folder, where it stays whatever becomes of publishing."""
    for name, text in files_of(rule).items():
        output.write(f"learned/{name}", text)
    return _kept(rule)


def _kept(rule: Rule) -> Learned:
    path = f"learned/rules/{rule.name}.rule.yaml"
    return Learned(
        rule.name, "kept", f"to adopt it, run `parrot rules promote {path}` in the output folder"
    )


def publish_rule(rule: Rule, settings: Settings, library: Library, from_fork: bool) -> Learned:
    """Never raises: a rule that cannot be published is still kept."""
    home, mode = settings.home, settings.rules_publish
    files, kept = files_of(rule, library.scripts), _kept(rule)
    try:
        if from_fork:
            raise ParrotError("rules from a fork's PR are never published")
        if mode == "off":
            return kept
        # Not a folder inside some other repository, as an installed parrot may be.
        if not (home / ".git").exists():
            raise ParrotError("PARROT_HOME is not a git checkout")
        if mode != "local":
            with tempfile.TemporaryDirectory(prefix="parrot-rules-") as scratch:
                return _Publisher(Repo(home), Path(scratch), settings, library).publish(rule)
        if len(files) > 1:
            raise ParrotError("its Python action needs a person's review")
        save(home, files)
        return Learned(rule.name, "saved", f"uncommitted, in {home / 'rules'}")
    except (ParrotError, OSError) as error:
        return replace(kept, detail=f"not published: {error}; {kept.detail}")


class _Publisher:
    """Works in a scratch repository, since PARROT_HOME may be read-only or shared."""

    def __init__(self, home: Repo, scratch: Path, settings: Settings, library: Library) -> None:
        self._library = library
        self._host = Host.from_environment(settings.environ)
        self._by_pull_request = settings.rules_publish == "pr"
        self._url, self._token = origin_url(home), settings.rules_token
        home("init", "--quiet", "--template=", str(scratch))
        self._repo = Repo(scratch)
        # GITHUB_TOKEN reaches no other repository, so it must not displace the checkout's own.
        host = replace(self._host, token="")
        if self._token and self._url.startswith("http"):
            host = replace(host.at(self._url), token=self._token)
        self._remote = Remote(self._repo, host, home)
        self._branch = (
            home.maybe("symbolic-ref", "--short", "HEAD") or self._remote.default_branch()
        )

    def publish(self, rule: Rule) -> Learned:
        for attempt in range(_RACE_TRIES):
            tip = self._remote.tip(self._branch)
            if tip is None:
                raise ParrotError(f"the rules repository has no branch {self._branch}")
            present = self._rules_at(self._remote.fetch(tip, shallow=True))
            if twin := next((other for other in present if self._is_twin(rule.spec, other)), None):
                return Learned(rule.name, "known", f"the rules repository has it as {twin.name}")
            entries = self._repo.entries(tip)
            if f"rules/{rule.name}.rule.yaml" in entries or any(
                o.name == rule.name for o in present
            ):
                name = f"{rule.name}_{_fingerprint(rule.spec)[:6]}"
                rule = replace(rule, spec=rule.spec.model_copy(update={"name": name}))
            files = files_of(rule, self._library.scripts)
            if taken := files.keys() & entries.keys():
                raise ParrotError(f"the rules repository already has {', '.join(taken)}")
            tree = tree_with(
                self._repo, tip, {n: File(FILE, text.encode()) for n, text in files.items()}
            )
            commit = self._repo.commit(tree, [tip], f"feat(rules): learn {rule.name}\n")
            if self._by_pull_request or len(files) > 1:
                return self._propose(rule, commit, files)
            try:
                self._remote.push(commit, f"refs/heads/{self._branch}")
            except PushRejected as rejection:
                if not rejection.lost_race:  # a protected branch, if the next push works
                    return self._propose(rule, commit, files)
                time.sleep(random.uniform(0, 0.2 * (attempt + 1)))
            else:
                return Learned(rule.name, "pushed", f"to {self._branch} of the rules repository")
        raise ParrotError("the rules repository kept changing")

    def _rules_at(self, commit: str) -> list[RuleSpec]:
        shas = [
            entry.sha
            for path, entry in self._repo.entries(commit).items()
            if path.rpartition("/")[0] == "rules" and RULE_FILE.fullmatch(path)
        ]
        specs = []
        for data in self._repo.blobs(shas).values():
            with suppress(RuleError):
                specs.append(parse_rule(data))
        return specs

    def _is_twin(self, spec: RuleSpec, other: RuleSpec) -> bool:
        """Two jobs that met one failure word their rules apart, but match each other's logs."""
        if other.llm_config or other.collection != spec.collection:
            return False
        is_new = other.name not in self._library.rules
        return _fingerprint(other) == _fingerprint(spec) or (is_new and covers(other, spec))

    def _propose(self, rule: Rule, commit: str, files: dict[str, str]) -> Learned:
        host = self._host.at(self._url)
        forge = replace(host, token=self._token or host.token).connect()
        branch = f"parrot-rule-{_fingerprint(rule.spec)}"
        if self._remote.tip(branch) is None:
            try:
                self._remote.push(commit, f"refs/heads/{branch}")
            except PushRejected as rejection:
                if not rejection.lost_race:
                    raise ParrotError("the push was refused; set PARROT_RULES_TOKEN") from None
        warning = ""
        if len(files) > 1:
            warning = (
                "It comes with Python that an LLM wrote, which would run in every charm's CI. "
            )
        body = [
            f"Parrot learned {code(rule.name)}. {warning}Replayed alone, it "
            "turned the failing check green.",
            *(f"{code(name)}\n\n{block(text, 10_000)}" for name, text in list(files.items())[:4]),
        ]
        url = forge.upsert_pull(
            branch, self._branch, f"feat(rules): learn {rule.name}", "\n\n".join(body)
        )
        return Learned(rule.name, "proposed", url)


def _fingerprint(spec: RuleSpec) -> str:
    normal_form = (spec.collection, sorted(map(str, spec.when)), spec.then)
    return hashlib.sha256(repr(normal_form).encode()).hexdigest()[:12]
