"""The worker's loop: claim a report, keep the claim alive while it is worked on, and end it."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from parrot._base import process
from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.redact import Redactor
from parrot._base.signals import uninterrupted
from parrot._base.text import one_line
from parrot._worker import claims
from parrot._worker.claims import MOST_ATTEMPTS, Claim, Duplicate, Ending, Lost
from parrot._worker.database import Database, Unreachable
from parrot._worker.fleet import Fleet
from parrot._worker.job_log import Log
from parrot._worker.reports import Status

_BEATS_A_LEASE = 6
_LONGEST_POLL = 2.0


@dataclass(frozen=True)
class Worker:
    database: Database
    pulse: Database
    """The heartbeat's own connection."""
    fleet: Fleet
    redact: Redactor
    attempt: Callable[[Claim, Log], Ending]

    def run(self, *, once: bool) -> None:
        """With `once`, it also waits for other workers' claims, in case one of them has died."""
        database, lease = self.database, self.fleet.lease
        pause, next_look = min(lease / _BEATS_A_LEASE, _LONGEST_POLL), 0.0
        while True:
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + pause
                for number in database.patiently(claims.free_the_stalled, lease):
                    say(f"report {number}: its worker stopped answering")
            with suppress(Unreachable):  # for which the next call waits
                if self._serve_one():
                    continue
            if once and database.patiently(claims.is_idle):
                return
            time.sleep(pause)

    def _serve_one(self) -> bool:
        with ExitStack() as stack:
            with uninterrupted():  # so that no claim is made that a signal could not hand back
                if not (claim := self.database.do(claims.take)):
                    return False
                log = Log(claim.id, claim.log, self.redact)
                stack.enter_context(self._handed_back_on_a_signal(claim, log))
            log.add(f"attempt {claim.attempt} of {MOST_ATTEMPTS} at {claim.report}")
            try:
                with self._heartbeat(claim, log):
                    self._serve(claim, log)
            except Lost as lost:
                log.add(str(lost))
        return True

    def _serve(self, claim: Claim, log: Log) -> None:
        try:
            ending = self.attempt(claim, log)
        except Duplicate as duplicate:
            log.add(f"report {duplicate.original} has this commit already")
            self.database.patiently(claims.follow, claim, duplicate.original, log.text)
            return
        except Lost:
            raise
        except Exception as error:  # one report must not take down every worker in turn
            log.add(traceback.format_exc(limit=-5))
            crash = f"Parrot crashed: internal error ({error!r}); please report it with the log."
            ending = Ending(Status.INFRA_FAILED, crash, "parrot crashed")
        summary, failure = (one_line(log.clean(t), 600) for t in (ending.summary, ending.failure))
        wait = 0.0
        if ending.may_pass and claim.attempt < MOST_ATTEMPTS:
            wait = max(30 * self.fleet.forge.backoff * 4 ** (claim.attempt - 1), 0.001)
        log.add(f"{ending.status}: {summary}" + (f"; again in {wait:.0f} s" if wait else ""))
        ending = replace(ending, summary=summary, failure=failure)
        self.database.patiently(claims.finish, claim, ending, log.text, wait)

    @contextmanager
    def _handed_back_on_a_signal(self, claim: Claim, log: Log) -> Iterator[None]:
        try:
            yield
        except Interrupted:
            log.add("handing it back, since the worker was told to stop")
            for _ in range(2):  # the connection may be from before a restart
                with suppress(ParrotError):  # then the claim lapses by itself
                    self.database.do(claims.hand_back, claim, log.text)
                    break
            raise

    @contextmanager
    def _heartbeat(self, claim: Claim, log: Log) -> Iterator[None]:
        """While the database is away the work goes on, since nothing is delivered without it."""
        is_over, began = threading.Event(), time.monotonic()

        def beat() -> None:
            said = began
            while not is_over.wait(self.fleet.lease / _BEATS_A_LEASE):
                if time.monotonic() - said >= self.fleet.lease:
                    said = time.monotonic()
                    log.add(f"still at work ({said - began:.0f} s)")
                try:
                    self.pulse.do(claims.renew, claim, log.text)
                except Lost:
                    process.abandon(until=is_over.is_set)
                except ParrotError:
                    continue

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()
