"""Ask an LLM for a rule, with rule-writing tools that take the place of theow's.

theow's versions write, move and import files by names that the LLM chooses. Here a draft is
only ever a string in memory, and nothing is run until it has been submitted and vetted.
"""

import datetime
import inspect
import re
from pathlib import PurePosixPath
from typing import Any

from parrot._base.errors import Refused
from parrot._checks.failure import Failure
from parrot._delivery.context import run_url
from parrot._rules import search
from parrot._rules.execute import fill
from parrot._rules.library import Rule
from parrot._rules.registries import parameters
from parrot._rules.schema import MAX_RULE_BYTES, Origin, RuleError, parse_rule
from parrot._rules.scripts import Script, scripts_in
from parrot._rules.vetting import learned_faults, learned_fields
from parrot._steps.agent import Agent
from parrot._steps.briefing import briefing, prompt
from parrot._steps.history import History
from parrot._steps.run import Run
from parrot._theow.engine import Choice, SubmitRule, Tool

_NAME = re.compile(r"[a-z][a-z0-9_]{2,59}")
_MAX_DRAFTS = 10
_READING_TOOLS = ("read_file", "list_directory", "search_code")


class Workbench:
    def __init__(self, run: Run, failure: Failure) -> None:
        self._run, self._failure = run, failure
        self._scripts: dict[str, Script] = {}
        self.drafts: dict[str, str] = {}
        self.refusals: dict[str, str] = {}
        """Why each draft was last turned down."""
        self.submitted: Choice | None = None
        self.llm = ""

    def tools(self) -> list[Tool]:
        return [
            self._request_templates,
            self._list_rules,
            self._search_rules,
            self._list_actions,
            self._write_rule,
            self._write_action,
            self._test_rule_match,
            self._submit_rule,
        ]

    def stamped(self) -> Rule:
        """The submitted rule, saying where it came from."""
        assert self.submitted
        rule = self.submitted.rule
        origin = Origin(
            collection=self._run.check.collection.value,
            model=self.llm,
            date=datetime.datetime.now(datetime.UTC).date().isoformat(),
            run=run_url() or "local",
        )
        return Rule(rule.spec.model_copy(update={"origin": origin}), scripts=rule.scripts)

    def _request_templates(self) -> str:
        """Get the format of a rule, and the actions that it may use."""
        return fill(prompt("templates"), {"actions": self._list_actions()})

    def _list_rules(self) -> dict[str, str]:
        """List the rules that this collection has. None of them healed this failure."""
        return {rule.name: rule.spec.description.strip() for rule in self._run.rules[:100]}

    def _search_rules(self, query: str) -> list[str]:
        """Show the existing rules that are closest to some words."""
        rules = {rule.name: rule.spec for rule in self._run.rules}
        texts = {name: search.text_of(spec) for name, spec in rules.items()}
        return [
            rules[name].to_yaml() for name, _ in search.search(texts, query, search.by_words, 3)
        ]

    def _list_actions(self) -> str:
        """List the actions that a rule may use, with their params."""
        actions = self._run.library.registries.actions
        lines = [
            f"- {name}{parameters(action)}: {inspect.getdoc(action)}"
            for name, action in actions.items()
            if name in self._run.library.registries.vetted
        ]
        lines += (f"- {name}: {each.summary}" for name, each in self._run.library.scripts.items())
        return "\n".join(lines)

    def _write_rule(self, name: str, content: str) -> dict[str, str]:
        """Save a draft rule. The name is snake_case, and the content is its YAML."""
        self._check_draft(name, content, taken=name in self._run.library.rules)
        self.drafts[name] = content
        return {"path": f"rules/ephemeral/{name}.rule.yaml", "message": "Saved. Test it next."}

    def _write_action(self, name: str, content: str) -> dict[str, str]:
        """Save a draft Python action, for a fix that no listed action can express."""
        library = self._run.library
        self._check_draft(
            name, content, taken=name in {*library.registries.steps, *library.scripts}
        )
        scripts = scripts_in(content.encode())
        if [script.name for script in scripts] != [name]:
            raise Refused(f'the file must hold exactly one function marked @action("{name}")')
        self._scripts[name] = scripts[0]
        return {"path": f"actions/{name}.py", "message": "Saved."}

    def _test_rule_match(self, rule_file: str) -> dict[str, Any]:
        """Check a draft against this failure and what a rule must satisfy. Runs nothing."""
        return {"matches": True, "captures": self._vetted(rule_file).captures}

    def _submit_rule(self, rule_file: str, action_file: str | None = None) -> None:
        """Hand in a draft and the draft actions that it uses, to be replayed and reviewed."""
        self.submitted = self._vetted(rule_file)
        raise SubmitRule(rule_file)

    def _check_draft(self, name: str, content: str, *, taken: bool) -> None:
        if not _NAME.fullmatch(name):
            raise Refused("a name is 3 to 60 lower-case letters, digits and underscores")
        if taken:
            raise Refused(f"{name} exists and cannot be changed; choose another name")
        if len(content) > MAX_RULE_BYTES or len({*self.drafts, *self._scripts, name}) > _MAX_DRAFTS:
            raise Refused("that is too much; keep to one short rule")

    def _vetted(self, rule_file: str) -> Choice:
        run = self._run
        name = PurePosixPath(rule_file).name.removesuffix(".rule.yaml")
        if name not in self.drafts:
            raise Refused(f"{rule_file} is not one of your drafts; save it with _write_rule first")
        try:
            data = self.drafts[name].encode()
            spec = parse_rule(data, learned_fields(name, run.check.collection) | {"origin": None})
            rule = run.library.link(spec, data, None, tuple(self._scripts.values()))
            faults = learned_faults(rule, run.library, run.notes.redact, _run_names(run))
            captures = {} if faults else spec.match(run.facts(self._failure))
        except (RuleError, TimeoutError) as error:
            self.refusals[name] = str(error)
            raise Refused(self.refusals[name]) from None
        if not isinstance(captures, dict):
            faults.append(f"this failure does not satisfy: {captures}")
        elif not faults:
            self.refusals.pop(name, None)
            return Choice(rule, captures, explored=True)
        self.refusals[name] = "; ".join(faults)
        raise Refused(self.refusals[name])


def ask_for_rule(run: Run, history: History, agent: Agent, verified_fix: str = "") -> Workbench:
    """From the failure alone, or from the failure and the diff of a fix that worked."""
    bench, site = Workbench(run, history.failure), run.site(history.tree, history.failure)
    # Exploration gets what the collection's catch-all rule gets, and distilling only reads.
    catch_all = run.library.rules.get(f"{run.check.collection}_llm")
    config = catch_all.spec.llm_config if catch_all and not verified_fix else None
    tools = [*agent.tools(config.tools if config else _READING_TOOLS, site), *bench.tools()]
    text = briefing(run, history, site, agent.transcript.findings)
    if verified_fix:
        text += "\n\n" + fill(prompt("distil"), {"diff": verified_fix})
    agent.transcript.begin("distilling" if verified_fix else "exploration")
    agent.write_rule(text, tools, run.check.collection)
    bench.llm = agent.transcript.llm
    return bench


def _run_names(run: Run) -> list[str]:
    """Names that mean something only in this run. A plain word such as `main` is not one."""
    workspace = run.workspace
    names = [
        str(workspace.start.checkout.root),
        str(workspace.scratch),
        *run.check.names_of_this_run(),
    ]
    if target := run.target:
        names += (target.host.repository, target.branch)
    return [run.check.charm.name, *(name for name in names if re.search(r"[\d/-]", name))]
