"""Drive theow's loop for one run: choose the next rule, run it, and judge the result."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from parrot._agents.agent import Agent, BuiltinAgent, Task
from parrot._agents.briefing import briefing
from parrot._base.console import say
from parrot._base.errors import Escaping, ParrotError, SetupError
from parrot._base.settings import Collection
from parrot._base.text import one_line
from parrot._checks.confinement import DENIED
from parrot._checks.failure import Failure
from parrot._learning.explore import RuleDrafts, ask_for_rule
from parrot._recovery.earlier_fixes import EarlierFixes, try_the_footing
from parrot._recovery.fixers import Fixers, Step
from parrot._report.result import Attempt, Effect
from parrot._review.early_head import head_checked_meanwhile
from parrot._review.look_ahead import with_hidden_failures
from parrot._review.mirror import fails_on_the_mirror
from parrot._review.reliability import fails_every_time
from parrot._review.review import review, review_what_is_kept
from parrot._review.unrelated_edits import apply_with_care
from parrot._rules.execute import fill
from parrot._rules.library import Rule
from parrot._state.history import History, Verdict
from parrot._state.run import Run
from parrot._theow.engine import Choice, Engine
from parrot._workspace.checkpoints import Tree

if TYPE_CHECKING:
    from parrot._theow.gateway import Gateway

_MAX_ROUNDS = 5
_MAX_EXPLORATIONS = 2


class StillRed(Exception):
    """What a marked function raises for theow to recover from."""


class Recovery:
    def __init__(
        self, run: Run, engine: Engine, failure: Failure, agent: Agent | None = None
    ) -> None:
        if run.takes_check_edits:
            failure = replace(failure, rewritten=tuple(run.workspace.changed_since_start))
        self.run = run
        self.history = History.starting_at(run.workspace.origin, failure)
        self.agent = agent or BuiltinAgent(engine, run.settings, run.notes)
        if run.memory.has_been_asked:
            self.agent.stand_down()
        self.workbenches: list[RuleDrafts] = []
        # Both counts start again when the checkpoint moves.
        self._tries: Counter[str] = Counter()
        self._explorations = 0
        self._refuted: dict[str, Verdict] = {}
        """Trees that were red or rejected, so that no rule pays for one of them again."""
        self._given_up: set[str] = set()
        """LLM rules that are not asked again, even from a later checkpoint."""
        self._fixers = Fixers(run, self.history)
        self._known: dict[int, Failure] = {}
        """By the number of checkpoints."""
        self._earlier = EarlierFixes(run, self.history)
        self._cannot_confine = False
        self._was_disturbed = False
        """Whether the network or the machine, and not the LLM, may be why no fix was found."""

    def recover(self, marked: Callable[[Self], None]) -> None:
        if self.run.doubtful_files and not self._fails_again():
            return
        if self.run.prior_fixes.tested:
            try_the_footing(self.run, self.history)
        self._call(marked)
        review_what_is_kept(self.run, self.history)
        was_fair = not self._was_disturbed and not self.agent.has_failed
        self.history.gave_up = was_fair and bool(self.agent.transcript.requests)
        self.history.llm_has_failed = self.agent.has_failed
        if not self.history.success:
            for line in self.run.confinement.denials(self.history.failure.log)[:3]:
                self.run.notes.add(f"{DENIED}: {line}")

    def _try_earlier_fixes(self) -> None:
        while self._earlier.are_untried and not self.choose():
            for attempt, tree in self._earlier.put_back():
                self._record(attempt, self._verdict(tree, by_llm=True))

    def _call(self, marked: Callable[[Self], None]) -> None:
        """Call the marked function until it is green or nothing is left to try.

        One call allows three rules and two steps of progress. Lint alone has three commands that
        hide each other, and the free rules would use up the LLM's turn, so it may take several.
        """
        for _ in range(_MAX_ROUNDS):
            try:
                marked(self)
                return
            except StillRed:
                # theow's loop can end without a teardown.
                self.run.workspace.restore(self.history.tree)
                self._try_earlier_fixes()
                if self.history.success or not (self.choose() or self._may_explore()):
                    return
            except Escaping as escaping:
                error = escaping.error
                if isinstance(error, SetupError) or not isinstance(error, ParrotError | OSError):
                    raise error from error.__cause__
                self.run.notes.add(f"recovery stopped: {one_line(str(error), 600)}")
                self._was_disturbed = True
                return

    def _fails_again(self) -> bool:
        """The failing run may have left the very files that cure it."""
        run = self.run
        say(f"running tox -e {run.check.env}, since the failing run may have left files behind")
        passed = run.reruns.of_the_check(run.workspace.origin).passed
        run.workspace.restore(run.workspace.origin)
        if passed:
            other_way = ", or parrot without --failed-log," if run.first.start_is_late else ""
            run.notes.add(
                "The check passes now, but perhaps only because of what the failing run wrote, "
                f"which may include {', '.join(run.doubtful_files[:5])}. "
                f"Run the check on a clean checkout{other_way} to find out."
            )
        return not passed

    def context(self) -> dict[str, Any]:
        # theow tells cycles by the first 500 characters of each fact, where all tox logs are alike.
        history = self.history
        return {"digest": history.failure.log.digest, "progress": len(history.checkpoints)}

    def check(self) -> None:
        """The marked function's body. It replays what is known, since review has run tox."""
        if not self.history.success:
            raise StillRed

    def choose(self) -> Choice | None:
        choice = self._first_match()
        if choice and any(step.action == "retry" for step in choice.rule.spec.then):
            return choice
        is_paid = bool(choice and choice.rule.spec.llm_config)
        if is_paid and self._earlier.are_untried:  # which come between two calls
            return None
        if is_paid:
            self.run.early_word.give()
        if (is_paid or self._has_failing_tests) and not self._is_confirmed:
            return None
        if is_paid and not self._is_confined():
            return self.choose()  # which now passes over the LLM's rules
        return choice

    def _is_confined(self) -> bool:
        self._cannot_confine = bool(self.run.confine(self.history.tree, self.history.failure))
        return not self._cannot_confine

    @property
    def _has_failing_tests(self) -> bool:
        failure = self.history.failure
        return bool(failure.log.failed_tests) and self.run.can_experiment(failure)

    @cached_property
    def _is_confirmed(self) -> bool:
        """Whether the copy fails as it is. If it does not, any edit would seem to be a fix."""
        run, history = self.run, self.history
        if run.check.collection is Collection.ITEST:  # whose LLM is told to begin with a retry
            return True
        if self._has_failing_tests:
            is_red = fails_every_time(run, history)
        else:
            is_red = self._was_red_in_the_copy() or self._is_still_red()
        run.workspace.restore(history.tree)
        return is_red

    def _was_red_in_the_copy(self) -> bool:
        return any(each.result in (Effect.RED, Effect.PROGRESS) for each in self.history.attempts)

    def _is_still_red(self) -> bool:
        say(f"running tox -e {self.run.check.env} again, with nothing changed")
        rerun = self.run.reruns.of_the_check(self.history.tree)
        checkpoints = self.history.checkpoints
        if not rerun.passed:
            if rerun.log.diagnostics and not self.history.failure.log.diagnostics:
                # Something that the copy lacks, such as a broken env, hid the real failure.
                failure = self.run.check.failure(rerun.log, self.run.notes.redact)
                checkpoints[-1] = replace(checkpoints[-1], failure=failure)
            return True
        self._record(Attempt("rerun"), self._verdict(self.history.tree))
        return not self.history.success

    def _first_match(self) -> Choice | None:
        run, history = self.run, self.history
        facts = run.facts(self._known_failure())
        for rule in self._rules_in_order():
            if self._tries[rule.name] >= rule.spec.tries or rule.name in self._given_up:
                continue
            if self._fixers.was_in_vain(rule, history.tree, history.failure):
                continue
            if (captures := run.match(rule, facts)) is None:
                continue
            if not rule.spec.llm_config or self._may_ask_an_llm():
                return Choice(rule, captures)
        return None

    def _may_ask_an_llm(self) -> bool:
        run, failure = self.run, self.history.failure
        if self._cannot_confine or (run.memory.is_for_a_worker and run.is_of_the_set_up(failure)):
            return False
        return (
            not fails_on_the_mirror(run, self.history.tree, failure) and self.agent.is_available()
        )

    def _rules_in_order(self) -> list[Rule]:
        """Only an LLM can follow guidance, and the other rules would repeat a refused fix."""
        rules, memory = self.run.rules, self.run.memory
        if not (memory.has_new_guidance or memory.was_refused) or not self.agent.is_configured:
            return rules
        free = [] if memory.was_refused else [rule for rule in rules if not rule.spec.llm_config]
        return [*(rule for rule in rules if rule.spec.llm_config), *free]

    def _known_failure(self) -> Failure:
        """The last failure, with those that it hides."""
        history, count = self.history, len(self.history.checkpoints)
        if count not in self._known:
            self.run.workspace.restore(history.tree)
            self._known[count] = with_hidden_failures(self.run, history.tree, history.failure)
        return self._known[count]

    def explore(self) -> Choice | None:
        if not self._may_explore():
            return None
        self._explorations += 1
        self.run.early_word.give()
        say("trying exploration")
        self.workbenches.append(ask_for_rule(self.run, self.history, self.agent))
        if choice := self.workbenches[-1].submitted:
            return choice  # whose attempt is the one in the report
        self._explorations = _MAX_EXPLORATIONS
        transcript = self.agent.transcript
        self._record(
            Attempt("exploration", detail=transcript.ending, model=transcript.llm, by_llm=True)
        )
        return None

    def _may_explore(self) -> bool:
        has_tries_left = self._explorations < _MAX_EXPLORATIONS
        may_ask = self.run.explores and has_tries_left and self._may_ask_an_llm()
        is_due = may_ask and not self._earlier.are_untried and self._is_confirmed
        return is_due and self._is_confined()

    def carry_out(self, choice: Choice, escalation: str | None) -> bool:
        """Run a rule and judge its work. False if there was none that the check could run on."""
        rule = choice.rule
        if escalation:
            if not rule.spec.llm_config or not self.agent.is_available():
                return False
            # The secondary LLM starts from the checkpoint, whose log it is given.
            self.run.workspace.restore(self.history.tree)
            escalation = _why_it_failed(self.history.attempts[-1])
        self._tries[rule.name] += 1
        self.run.early_word.give_if_slow()
        say(f"trying {rule.name}")
        if rule.spec.llm_config:
            return self._ask_llm(choice, escalation)
        if choice.explored:
            return self._take_the_replay(choice)
        return self._apply(choice)

    def _take_the_replay(self, choice: Choice) -> bool:
        """A rule that an LLM has just written has had to prove itself alone."""
        replayed = self.workbenches[-1].replayed
        assert replayed
        self.run.workspace.restore(replayed.verdict.tree)
        self._record(Attempt(choice.rule.name, by_llm=True, flags=replayed.flags), replayed.verdict)
        return replayed.verdict.is_green or bool(replayed.diff)

    def _apply(self, choice: Choice) -> bool:
        run, history = self.run, self.history
        attempt = Attempt(choice.rule.name)
        earlier_tries = sum(each.rule == attempt.rule for each in history.attempts)
        failure = self._known_failure()
        site = run.site(history.tree, failure, earlier_tries)
        try:
            tree = apply_with_care(run, history, site, choice.rule, choice.captures)
        except (ParrotError, OSError) as error:
            self._record(replace(attempt, detail=run.notes.redact(one_line(str(error), 500))))
            return False
        if tree == history.tree and not site.wants_rerun:
            self._record(replace(attempt, detail="it changed nothing"))
            return False
        attempt = replace(attempt, flags=tuple(site.flags))
        if site.wants_rerun or tree in self._refuted:
            self._record(attempt, self._verdict(tree))
        elif steps := self._fixers.follow(attempt, history.tree, tree, failure):
            self._review_steps(steps)
        else:
            self._record(replace(attempt, detail="another formatter undoes its edits"))
            return False
        return True

    def _review_steps(self, steps: list[Step]) -> None:
        """Verify them as one. If that fails, the first may still be worth keeping."""
        last, has_helped = steps[-1], all(step.has_helped for step in steps)
        looks_green = not last.left.log.red_commands
        with head_checked_meanwhile(self.run, last.tree) if looks_green else nullcontext():
            verdict = self._verdict(last.tree, has_helped=has_helped)
        if len(steps) > 1 and not (verdict.is_green or verdict.is_progress):
            steps = steps[:1]
            verdict = self._verdict(steps[0].tree, has_helped=steps[0].has_helped)
        for step in steps[:-1]:
            self._record(step.attempt, Verdict(step.tree, failure=step.left, is_progress=True))
        self._record(steps[-1].attempt, verdict)

    def _verdict(self, tree: Tree, *, by_llm: bool = False, has_helped: bool = False) -> Verdict:
        if tree in self._refuted:
            return self._refuted[tree]
        self.run.workspace.restore(tree)
        verdict = review(self.run, self.history, by_llm=by_llm, has_helped=has_helped)
        if not (verdict.is_green or verdict.is_progress) and tree != self.history.tree:
            self._refuted[tree] = verdict
        return verdict

    def _ask_llm(self, choice: Choice, escalation: str | None) -> bool:
        run, history, transcript = self.run, self.history, self.agent.transcript
        rule, config = choice.rule, choice.rule.spec.llm_config
        assert config
        site = run.site(history.tree, history.failure)
        values = {**run.facts(history.failure), **choice.captures}
        values["briefing"] = briefing(run, history, site, transcript.findings)
        task = Task(
            fill(rule.prompt, values),
            config.tools,
            config.constraints,
            review=lambda: review(run, history, by_llm=True),
            escalation=escalation,
        )
        transcript.begin(rule.name)
        work = self.agent.fix(task, site)
        if work.was_given_up:
            self._given_up.add(rule.name)
        flags = [f"the LLM warns: {work.warning}"] if work.warning.strip() else []
        attempt = Attempt(
            rule.name,
            detail=transcript.ending,
            model=transcript.llm,
            by_llm=True,
            flags=(*flags, *site.flags),
            last_words=transcript.last_words,
        )
        self._record(attempt, work.verdict)
        return work.verdict is not None and not work.verdict.rejection

    def _record(self, attempt: Attempt, verdict: Verdict | None = None) -> None:
        history = self.history
        if verdict is None:
            history.attempts.append(attempt)
        else:
            history.record(attempt, verdict)
            if attempt.by_llm and verdict.failure and self.run.is_transient(verdict.failure):
                self._was_disturbed = True
            if verdict.is_green or verdict.is_progress:
                self._tries.clear()
                self._explorations = 0
            elif verdict.tree != history.tree:
                self._refuted[verdict.tree] = verdict
        last = history.attempts[-1]
        say(f"{last.rule}: {last.result}" + (f" ({one_line(last.detail)})" if last.detail else ""))

    def gateways(self) -> "Sequence[Gateway]":
        return self.agent.gateways

    def observe(self, observation: dict[str, Any]) -> None:
        notes = self.run.notes
        notes.output.append("observations.jsonl", notes.redact.deep(observation))


def _why_it_failed(attempt: Attempt) -> str:
    """theow's own account takes the reason from a fact that parrot does not give it."""
    return (
        f"It handed in a fix, which has been undone, and said: {attempt.last_words}\n"
        f"With that fix, the check still failed: {attempt.detail}"
    )
