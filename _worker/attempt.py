"""One attempt at one report: clone it, heal it, store the result, and deliver that."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._base.errors import ParrotError, Refused, SetupError
from parrot._base.settings import Deliver, Signing
from parrot._delivery.branch_state import scratch_branch_state
from parrot._state.orders import Orders
from parrot._worker import claims, jobs
from parrot._worker.claims import Claim, Ending, Lost
from parrot._worker.clone import Clone, Closed
from parrot._worker.database import Database
from parrot._worker.fleet import Address, Fleet
from parrot._worker.folders import work_folder
from parrot._worker.intake import charm_folder
from parrot._worker.job_log import Log
from parrot._worker.job_output import Output
from parrot._worker.reports import Status
from parrot._worker.verdict import judged
from parrot._workspace.checkout import Checkout


@dataclass(frozen=True)
class Attempts:
    database: Database
    fleet: Fleet
    healer: jobs.Healer
    deliver: Deliver
    signing: Signing

    def make(self, claim: Claim, log: Log) -> Ending:
        """Raises Lost or Duplicate where the report is not this worker's to end."""
        step = "the clone failed"
        try:
            with work_folder() as folder:
                (folder / "own").mkdir(0o700)
                charm = charm_folder(claim.report.charm_path)
                clone = Clone.make(claim.report, self.fleet, folder / "own/clone")
                step = "healing did not finish"
                output = self._output(claim, clone, charm, folder, log)
                ending = judged(output)
                if self.deliver is Deliver.PATCH or not _is_worth_sending(output, ending):
                    return ending
                output.write_to(folder / "own/output")
                return self._deliver(claim, clone, charm, folder / "own/output", ending, log)
        except Closed as closed:
            self.database.patiently(claims.give_up_the_commit, claim)
            return Ending(Status.ALREADY_FIXED, str(closed))
        except Lost:
            raise
        except (ParrotError, OSError) as error:
            may_pass = not isinstance(error, SetupError | Refused)
            failure = "a wrong report or setting" if isinstance(error, SetupError) else step
            return Ending(Status.INFRA_FAILED, f"{step}: {error}", failure, may_pass=may_pass)

    def _output(self, claim: Claim, clone: Clone, charm: str, folder: Path, log: Log) -> Output:
        """Either way, its last step proves that the claim still holds."""
        head = clone.target.head
        if clone.target.is_fix_branch:
            raise SetupError("this is parrot's own fix branch, which it does not heal")
        if claim.report.commit_sha not in (None, head):
            log.add(f"the branch has moved on from the reported commit, to {head[:12]}")
        stored = self.database.patiently(claims.pin, claim, head)
        if stored and self.deliver is not Deliver.PATCH:
            log.add("the stored result is for this commit, so it is not healed again")
            return Output.unpack(stored)
        return self._heal(claim, clone, charm, folder, log)

    def _heal(self, claim: Claim, clone: Clone, charm: str, folder: Path, log: Log) -> Output:
        orders, place = self._orders(claim, clone, log), folder / "healer"
        log.add(f"healing {clone.target.head[:12]}")
        finished = self.healer.heal(clone, charm, orders, place, log)
        if finished.timed_out:
            raise Refused(f"it ran over {self.healer.timeout:g} s (PARROT_WORKER_TIMEOUT)")
        owner = self.healer.user.uid if self.healer.user else os.geteuid()
        output = Output.collect(place / "output", owner)
        if finished.code not in (0, 1, 2) or "report.json" not in output.files:
            kind = SetupError if finished.code == SetupError.exit_code else ParrotError
            raise kind(f"parrot exited {finished.code}: {log.last_line or finished.text}")
        result = log.clean_data(output.as_data())
        self.database.patiently(claims.keep, claim, output.packed(), result)
        return output

    def _orders(self, claim: Claim, clone: Clone, log: Log) -> Orders:
        """What people have said is heard before an LLM is paid."""
        target, feedback = clone.target, {}
        if target.host.token and target.branch:
            checkout = Checkout(clone.root, clone.root / ".git")
            try:
                with scratch_branch_state(checkout, target, self.signing) as own:
                    for branch_state in (
                        (own, own.for_the_base(target.base)) if target.pr else (own,)
                    ):
                        pulls = branch_state.fix_pulls("open", "closed")
                        feedback[branch_state.target.branch] = branch_state.feedback(pulls)
            except ParrotError as error:
                if self.deliver is not Deliver.PATCH:
                    raise
                log.add(f"warning: /parrot comments were not read: {error}")
        return Orders(claim.report.note, feedback)

    def _deliver(
        self, claim: Claim, clone: Clone, charm: str, output: Path, ending: Ending, log: Log
    ) -> Ending:
        def undelivered(why: object, *, may_pass: bool) -> Ending:
            if ending.status is Status.ALREADY_FIXED:
                log.add(f"warning: could not tidy up after earlier runs: {why}")
                return ending
            summary = f"{ending.summary}; it was not delivered: {why}"
            return Ending(
                Status.INFRA_FAILED, summary, ending.failure, may_pass=may_pass, is_undelivered=True
            )

        try:
            self.fleet.require_forge(Address.parse(claim.report.repo_url))
            if not clone.target.branch:
                raise SetupError(
                    f"{claim.report.ref or 'the commit'} is not the tip of exactly one branch"
                )
        except SetupError as error:
            return undelivered(error, may_pass=False) if ending.is_undelivered else ending
        log.add("delivering")
        finished, outputs = jobs.publish(clone, charm, output, self.fleet, self.signing, log)
        if not finished.ok and "refused" not in outputs:
            return undelivered(log.last_line or finished.text, may_pass=True)
        ending = replace(ending, pr_url=outputs.get("pr-url") or None, is_undelivered=False)
        if why := outputs.get("refused") or outputs.get("left-alone"):
            return replace(ending, status=Status.AGENT_FAILED, summary=why, may_pass=False)
        if ending.status is Status.RESOLVED and not (ending.pr_url or clone.target.fork):
            return undelivered("no fix PR has it, and the log says why", may_pass=True)
        return ending


def _is_worth_sending(output: Output, ending: Ending) -> bool:
    """A PR's author is not told of the worker's own troubles."""
    return not output.summary.crash and (
        ending.status is not Status.INFRA_FAILED or bool(ending.is_undelivered)
    )
