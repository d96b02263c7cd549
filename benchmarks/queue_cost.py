"""Many reports over several workers: is each claimed once, and what does the queue cost?

PARROT_DATABASE_URL must name an empty database. The workers are the real ones, in processes of
their own. In place of healing, each makes the database calls of an attempt that delivers a fix.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from parrot._worker import claims, reports
from parrot._worker.claims import Claim, Ending
from parrot._worker.database import Database, set_up
from parrot._worker.fleet import Fleet
from parrot._worker.report_log import ReportLog
from parrot._worker.reports import Report, Status
from parrot._worker.worker import Worker

RESULT = {"llm_calls": 0, "tokens": 0, "seconds": 1.0, "checks": []}
OUTPUT_BYTES = 4000


def work(_number: int) -> list[tuple[int, float]]:
    """Run one worker, and return each report that it claimed, with the time."""
    claimed = []

    def attempt(claim: Claim, log: ReportLog) -> Ending:
        claimed.append((claim.id, time.monotonic()))
        database.do_with_retries(claims.record_head, claim, claim.report.commit_sha)
        database.do_with_retries(claims.store_output, claim, os.urandom(OUTPUT_BYTES), RESULT)
        return Ending(Status.RESOLVED, "healed", "lint: ruff F401", is_undelivered=False)

    with (
        Path(os.devnull).open("w") as sys.stderr,
        Database(os.environ) as database,
        Database(os.environ) as pulse,
    ):
        Worker(database, pulse, Fleet.read(os.environ), attempt).run(once=True)
    return claimed


def fill(database: Database, count: int) -> None:
    for number in range(count):
        url = f"https://forge.example/acme/charm-{number % 100}"
        database.do(reports.add, Report(url, "main", f"{number:040x}"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=10_000)
    parser.add_argument("--workers", type=int, default=8)
    options = parser.parse_args()
    with Database(os.environ) as database:
        database.do(set_up)
        if database.do(reports.listing, None):
            parser.error("that database has reports, which this would mark as resolved")
        began = time.monotonic()
        fill(database, options.reports)
        adding = (time.monotonic() - began) / options.reports
        with multiprocessing.get_context("spawn").Pool(options.workers) as pool:
            by_worker = pool.map(work, range(options.workers), chunksize=1)
        statuses = database.do(reports.tally)
    times = Counter(number for claimed in by_worker for number, _ in claimed)
    once = sum(each == 1 for each in times.values())
    moments = [moment for claimed in by_worker for _, moment in claimed]
    turns = [b - a for claimed in by_worker for (_, a), (_, b) in pairwise(claimed)]
    print(f"claimed exactly once: {once:,} of {options.reports:,}; at the end: {statuses}")
    print(f"by each worker: {sorted(map(len, by_worker))}")
    print(f"adding one: {adding * 1000:.1f} ms")
    print(
        f"from one claim to a worker's next: mean {statistics.mean(turns) * 1000:.1f} ms, "
        f"median {statistics.median(turns) * 1000:.1f} ms, "
        f"99th percentile {statistics.quantiles(turns, n=100)[98] * 1000:.1f} ms"
    )
    print(f"all of them: {max(moments) - min(moments):.1f} s")
    return int(once != options.reports or statuses != f"{options.reports:,} resolved")


if __name__ == "__main__":
    sys.exit(main())
