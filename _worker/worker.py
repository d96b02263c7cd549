"""Run the worker's loop: claim a report, keep the claim alive during the attempt, and end it."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from parrot._base import process
from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.signals import uninterrupted
from parrot._base.text import one_line
from parrot._worker import claims
from parrot._worker.claims import MAX_ATTEMPTS, Claim, ClaimLost, Duplicate, Ending
from parrot._worker.database import Database, Unreachable
from parrot._worker.fleet import Fleet
from parrot._worker.report_log import ReportLog
from parrot._worker.reports import Status

_BEATS_PER_LEASE = 6
_LONGEST_POLL = 2.0


@dataclass(frozen=True)
class Worker:
    """Serves the queue, by calling `attempt` for one report at a time."""

    database: Database
    heartbeat_database: Database
    """The connection of the heartbeat's thread."""
    fleet: Fleet
    attempt: Callable[[Claim, ReportLog], Ending]

    def run(self, *, once: bool) -> None:
        """Serve reports for ever, or with `once` until none is due or claimed.

        `once` waits for other workers' claims too, in case one of those workers has died.
        """
        database, lease = self.database, self.fleet.lease
        pause, next_look = min(lease / _BEATS_PER_LEASE, _LONGEST_POLL), 0.0
        while True:
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + pause
                for number in database.do_with_retries(claims.free_stalled, lease):
                    say(f"report {number}: its worker stopped answering")
            with suppress(Unreachable):  # for which the next call waits
                if self._serve_one():
                    continue
            if once and database.do_with_retries(claims.is_idle):
                return
            time.sleep(pause)

    def _serve_one(self) -> bool:
        """Serve the next report, or return False if none is due."""
        with ExitStack() as stack:
            with uninterrupted():  # so that no claim is made that a signal could not hand back
                claim = self.database.do(claims.take)
                if not claim:
                    return False
                log = ReportLog(claim.id, claim.log, self.database.redact)
                stack.enter_context(self._handed_back_on_a_signal(claim, log))
            log.add(f"attempt {claim.attempt} of {MAX_ATTEMPTS} at {claim.report}")
            try:
                with self._heartbeat(claim, log):
                    self._serve(claim, log)
            except ClaimLost as lost:
                log.add(str(lost))
        return True

    def _serve(self, claim: Claim, log: ReportLog) -> None:
        try:
            ending = self.attempt(claim, log)
        except Duplicate as duplicate:
            log.add(f"report {duplicate.original} has this commit already")
            self.database.do_with_retries(
                claims.finish_as_duplicate, claim, duplicate.original, log.text
            )
            return
        except ClaimLost:
            raise
        except Exception as error:  # one report must not take down every worker in turn
            log.add(traceback.format_exc(limit=-5))
            crash = f"Parrot crashed: internal error ({error!r}); please report it with the log."
            ending = Ending(Status.INFRA_FAILED, crash, "parrot crashed")
        summary, failure = (one_line(log.clean(t), 600) for t in (ending.summary, ending.failure))
        wait = 0.0
        if ending.may_retry and claim.attempt < MAX_ATTEMPTS:
            wait = max(30 * self.fleet.forge.backoff * 4 ** (claim.attempt - 1), 0.001)
        log.add(f"{ending.status}: {summary}" + (f"; again in {wait:.0f} s" if wait else ""))
        ending = replace(ending, summary=summary, failure=failure)
        self.database.do_with_retries(claims.finish, claim, ending, log.text, wait)

    @contextmanager
    def _handed_back_on_a_signal(self, claim: Claim, log: ReportLog) -> Iterator[None]:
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
    def _heartbeat(self, claim: Claim, log: ReportLog) -> Iterator[None]:
        """Renew the claim from a thread, and stop the attempt's processes if it is lost.

        While the database is down the attempt goes on, since nothing is delivered without it.
        """
        is_over, began = threading.Event(), time.monotonic()

        def beat() -> None:
            said = began
            while not is_over.wait(self.fleet.lease / _BEATS_PER_LEASE):
                if time.monotonic() - said >= self.fleet.lease:
                    said = time.monotonic()
                    log.add(f"still at work ({said - began:.0f} s)")
                try:
                    self.heartbeat_database.do(claims.renew, claim, log.text)
                except ClaimLost:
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
