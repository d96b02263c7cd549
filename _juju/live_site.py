"""Carry out the LLM's tools that act on an integration suite and its Juju model."""

import re
import shlex
from dataclasses import dataclass

from parrot._base import process
from parrot._base.errors import Refused
from parrot._checks.checkers import BY_NAME
from parrot._checks.reruns import Reruns
from parrot._gate import llm_commands
from parrot._gate.site import Site
from parrot._juju.command_guards import juju_argv, kubectl_argv, parse_kinds
from parrot._juju.invocation import ModelOptions
from parrot._juju.juju_cli import COMMAND_TIMEOUT, LiveModel
from parrot._juju.live_check import LiveCheck

_OTHER_MODEL = re.compile(
    r"--(juju-|model|controller|cloud|switch|use-existing|no-(juju-)?(setup|teardown))"
)


@dataclass(kw_only=True)
class LiveSite(Site):
    """A Site with a live Juju model, which records the commands that may change that model."""

    check: LiveCheck
    reruns: Reruns

    @property
    def _live(self) -> LiveModel:
        live = self.check.runner.live
        if not live:
            raise Refused(
                "parrot has no Juju model of the suite's to look at; "
                "work from the log, and use retry_test, which deploys afresh"
            )
        return live

    def run_juju(self, cmd: str) -> str:
        known = [*self.check.staging.builds.of_fixes, *filter(None, [self.check.ci_build])]
        return self._run(*juju_argv(llm_commands.split(cmd), self._live.address, known))

    def run_kubectl(self, cmd: str) -> str:
        live = self._live
        status = live.status()
        if status and not status.is_kubernetes:
            raise Refused(
                "this Juju model has machines, and no pods; use run_juju_cmd, "
                "as in: exec --unit app/0 -- journalctl -n 50"
            )

        def kinds(namespaced: bool) -> set[str]:
            scope = f"--namespaced={str(namespaced).lower()}"
            return parse_kinds(live.kubectl("api-resources", scope, "--no-headers").stdout.text())

        return self._run(*kubectl_argv(llm_commands.split(cmd), live.name, kinds))

    def _run(self, argv: list[str], changes: bool) -> str:
        live = self._live
        if changes:
            self.check.commands.append(shlex.join(argv))
            live.is_changed, live.deployed = True, None
        timeout = min(COMMAND_TIMEOUT, live.timeout)
        # Not in the charm's folder, where a bare name such as `deploy x` could mean a local file.
        folder = self.check.staging.builds.folder
        return llm_commands.render(process.run(argv, cwd=folder, timeout=timeout, label=argv[0]))

    def pack(self) -> str:
        with self.discarding_writes() as tree:
            build = self.check.staging.pack(self.fix_so_far(), tree)
        return f"Packed {build}. retry_test deploys it, as does: refresh APP --path {build}"

    def rerun_suite(self) -> str:
        check = self.check
        with self.discarding_writes() as tree, check.trying_out(self.fix_so_far(), tree):
            rerun = self.reruns.of_the_check(tree)
        tests = rerun.log.tests
        verdict = "passes" if rerun.passed and tests and tests.passed else "fails"
        return f"The suite {verdict}{check.what_was_tested()}.\n{rerun.log.output}"

    def run_pytest(self, cmd: str) -> str:
        """Run pytest in the integration env, on the kept Juju model."""
        runner, staging = self.check.runner, self.check.staging
        own = runner.invocation.own_options
        if _OTHER_MODEL.search(cmd) or any(w.partition("=")[0] in own for w in cmd.split()):
            raise Refused("parrot chooses the Juju model and the build; leave out those flags")
        if not runner.live:
            runner.allocator.start_afresh()
        if runner.live and self.fix_so_far():
            runner.live.is_changed = True
        level = ModelOptions.NAME_AND_KEEP if runner.live else ModelOptions.NONE
        flags = runner.invocation.options(self.check.ci_build, level)
        variables = runner.invocation.variables(self.check.ci_build, level)
        with self.discarding_writes():
            staging.builds.before_a_run(self.fix_so_far(), None)
            pytest = [BY_NAME["pytest"]]
            return llm_commands.run_allowed(self, cmd, pytest, "integration", flags, variables)
