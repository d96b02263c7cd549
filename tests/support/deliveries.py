"""Ready-made results, and jobs that deliver them to a world's forge without running a check."""

import os
from contextlib import contextmanager
from dataclasses import replace

from parrot._base.options import Collection, Deliver, Signing
from parrot._base.redact import Redactor
from parrot._checks.diagnostics import Diagnostic
from parrot._delivery.branch_state import scratch_branch_state
from parrot._delivery.delivery import Delivery, tidy
from parrot._delivery.target import read_target
from parrot._report.result import Outcome, Result, summarise
from parrot._workspace.change import Change, File, applied
from parrot._workspace.checkout import find_checkout
from support.world import write_files

FILES = {"a.py": "a=1\n", "b.py": "b=1\n"}
UNSIGNED = Signing()


def healed(collection, name, text=None, finding="E225"):
    """Return a result whose fix rewrites one of FILES."""
    files = (File("100644", each.encode()) for each in (FILES[name], text or f"{name[0]} = 1\n"))
    fix = (Change(f"charms/ports/{name}", *files),)
    return Result(
        Outcome.HEALED,
        Collection(collection),
        "ports-k8s",
        charm_path="charms/ports",
        env=collection,
        diagnostics=[Diagnostic(name, 1, finding, "wrong")],
        fix=fix,
        files=summarise(fix),
    )


def passed(result):
    return replace(result, outcome=Outcome.PASSED, fix=(), files=())


def unhealed(result):
    return replace(result, outcome=Outcome.UNHEALED, fix=(), files=())


LINT, UNIT = healed("lint", "a.py"), healed("unit", "b.py")


class Jobs:
    """Each call is a job for the world's current event. It changes os.environ."""

    def __init__(self, world):
        self._world = world

    @contextmanager
    def branch_state(self, signing=UNSIGNED):
        world = self._world
        os.environ.update(world.env)
        checkout, target = find_checkout(world.checkout), read_target(world.env)
        with scratch_branch_state(checkout, target, signing) as state:
            yield state

    def send(self, *results, signing=UNSIGNED, form=Deliver.PR, refused=None, **options):
        """Deliver results as if each had been verified alone on the head, and return them."""
        with self.branch_state(signing) as state:
            repo, head = state.remote.repo, state.remote.fetch(state.target.head)
            verified = [
                replace(each, head=head, verified_tree=applied(repo, each.fix, head))
                for each in results
            ]
            delivery = Delivery(state, verified, form, Redactor(), refused)
            delivery.send(**options)
            return delivery.results

    def tidy(self, *results):
        """Tidy up after these results' checks, or with none after every check."""
        with self.branch_state() as state:
            tidy(state, [each.name for each in results] or None, Redactor())


def before_each_push(world, script):
    """Have `origin` run a shell script, which gets the refs on stdin and may refuse them."""
    write_files(world.origin, {"hooks/pre-receive": f"#!/bin/sh\n{script}\n"})
    (world.origin / "hooks/pre-receive").chmod(0o755)


def commit_as_a_person(world, branch):
    """Add an empty commit to a branch, and return it."""
    commit = world.git("commit-tree", f"{branch}:", "-p", branch, "-m", "mine", cwd=world.origin)
    world.github.git("update-ref", f"refs/heads/{branch}", commit)
    return commit
