"""A Site with a live Juju model. Whatever may change that model leaves a trace on it."""

import re
import shlex
from dataclasses import dataclass

from parrot._base import process
from parrot._base.errors import Refused
from parrot._checks.checkers import BY_NAME
from parrot._checks.reruns import Reruns
from parrot._gate import commands
from parrot._gate.site import Site
from parrot._juju.builds import identity
from parrot._juju.check import LiveCheck
from parrot._juju.juju_guard import juju_argv
from parrot._juju.kubectl_guard import kubectl_argv, parse_kinds
from parrot._juju.model import COMMAND_TIMEOUT

_OTHER_MODEL = re.compile(r"--(juju-|model|switch|no-(juju-)?(setup|teardown))")


@dataclass(kw_only=True)
class LiveSite(Site):
    check: LiveCheck
    reruns: Reruns

    def run_juju(self, cmd: str) -> str:
        live, fix_of = self.check.live, self.check.builds.fix_of
        known = [*fix_of, *filter(None, [live.ci_build])]
        argv, changes = juju_argv(commands.split(cmd), live.name, known)
        # Deploying a fix's build is no more than verifying that fix does.
        trace = next(
            (fix for build, fix in fix_of.items() if argv[5:] == ["--path", str(build)]), None
        )
        return self._run(argv, changes, trace if argv[1] == "refresh" else None)

    def run_kubectl(self, cmd: str) -> str:
        live = self.check.live

        def kinds(namespaced: bool) -> set[str]:
            scope = f"--namespaced={str(namespaced).lower()}"
            return parse_kinds(live.kubectl("api-resources", scope, "--no-headers").stdout.text())

        return self._run(*kubectl_argv(commands.split(cmd), live.name, kinds), None)

    def _run(self, argv: list[str], changes: bool, trace: str | None) -> str:
        live = self.check.live
        if changes:
            self.check.commands.append(shlex.join(argv))
            live.leave_trace(trace or shlex.join(argv))
            live.deployed = None
        timeout = min(COMMAND_TIMEOUT, live.timeout)
        # Not in the charm's folder, where a bare name such as `deploy x` could mean a local file.
        folder = self.check.builds.folder
        return commands.render(process.run(argv, cwd=folder, timeout=timeout, label=argv[0]))

    def pack(self) -> str:
        build = self.check.builds.pack(self.path, self.fix_so_far(), self.snapshot())
        return f"Packed {build}. retry_test deploys it, as does: refresh APP --path {build}"

    def rerun_suite(self) -> str:
        check = self.check
        with self.discarding_writes() as tree:
            check.build = check.builds.stage(self.path, self.fix_so_far(), tree, isolate=False)
            rerun = self.reruns.of_the_check(tree)
        tests = rerun.log.tests
        verdict = "passes" if rerun.passed and tests and tests.passed else "fails"
        return f"The suite {verdict}{check.what_was_tested()}.\n{rerun.log.output}"

    def run_pytest(self, cmd: str) -> str:
        """pytest in the integration env, held to the kept Juju model."""
        live = self.check.live
        if _OTHER_MODEL.search(cmd):
            raise Refused(f"the tests always run on {live.name}; leave out the model flags")
        if fix := self.fix_so_far():
            live.leave_trace(identity(fix))
        flags = ["-k", live.suite.file, *live.suite.flags]
        with self.discarding_writes():
            return commands.run_allowed(self, cmd, [BY_NAME["pytest"]], "integration", flags)
