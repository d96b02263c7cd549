"""Logs of failed jobs, each with its kind of cause and the words that its summary must have.

The forms are those of the tools' sources and of public reports. All names are invented, and the
labels are model-labelled.
"""

# ruff: noqa: RUF001

import io

from parrot._base.redact import Redactor
from parrot._ci.causes import Kind
from parrot._ci.job_log import read_job_log

ROOT = "/home/runner/work/otter-operator/otter-operator"
EXIT = "##[error]Process completed with exit code 1."


def step(script, output="", *, fails=True, env=()):
    """Return a `run:` step as the runner logs it."""
    lines = script.splitlines()
    heading = [f"##[group]Run {lines[0]}", *(f"\x1b[36;1m{line}\x1b[0m" for line in lines)]
    variables = ["env:", *(f"  {each}" for each in env)] if env else []
    ending = [EXIT] if fails else []
    rest = ["shell: /usr/bin/bash -e {0}", *variables, "##[endgroup]", *output.splitlines()]
    return "\n".join([*heading, *rest, *ending, ""])


def action(name, output=""):
    return f"##[group]Run {name}\nwith:\n  token: ***\n##[endgroup]\n{output}\n"


def checkout(folder=ROOT, repository="acme/otter-operator"):
    said = f"Syncing repository: {repository}\nWorking directory is '{folder}'"
    return action("actions/checkout@v6", said)


def stamped(text, time="10:00:00"):
    return "".join(f"2026-05-04T{time}.1234567Z {line}\n" for line in text.splitlines())


def read(text, between=None, secrets=()):
    return read_job_log(io.BytesIO(f"\ufeff{text}".encode()), Redactor(secrets), between)


def pytest_run(*failures, live="", captured=""):
    """Return pytest's output for tests that failed with these exceptions."""
    parts = [f"{live}\n{'=' * 20} FAILURES {'=' * 20}"]
    for number, exception in enumerate(failures):
        marked = "\n".join(f"E       {line}" for line in exception.splitlines())
        parts.append(
            f"{'_' * 20} test_dive_{number} {'_' * 20}\n\n    def test_dive_{number}(juju):\n"
            f">       dive(juju)\n{marked}\n\ntests/integration/test_charm.py:31: Error\n{captured}"
        )
    parts.append(f"{'=' * 10} short test summary info {'=' * 10}")
    for number, exception in enumerate(failures):
        name = f"tests/integration/test_charm.py::test_dive_{number}"
        parts.append(f"FAILED {name} - {exception.splitlines()[0][:40]}...")
    return "\n".join([*parts, f"===== {len(failures)} failed in 612.40s (0:10:12) =====\n"])


def tox_run(output, env="integration", command="pytest -v tests/integration", folder=ROOT):
    return (
        f"{env}: commands[0]> {command}\n{output.rstrip()}\n"
        f"{env}: exit 1 (613.02 seconds) {folder}> {command} pid=4121\n"
        f"  {env}: FAIL code 1 (615.11=setup[2.09]+cmd[613.02] seconds)\n"
        "  evaluation failed :( (615.20 seconds)\n"
    )


def suite(*failures, **more):
    return step("tox -e integration", tox_run(pytest_run(*failures, **more)))


def jubilant_status(status, message, unit="otter/0"):
    return f"""\
Status(
  model=ModelStatus(name='jubilant-4be1a07c', type='caas', controller='k8s'),
  apps={{
    'kelp': AppStatus(
      app_status=StatusInfo(current='waiting', message='installing agent'),
      units={{
        'kelp/0': UnitStatus(
          workload_status=StatusInfo(current='active', since='04 May 2026 10:01:00Z'),
          juju_status=StatusInfo(current='idle', since='04 May 2026 10:01:00Z'),
        ),
      }},
    ),
    'otter': AppStatus(
      units={{
        '{unit}': UnitStatus(
          workload_status=StatusInfo(
            current='{status}',
            message='{message}',
          ),
          juju_status=StatusInfo(current='idle', since='04 May 2026 10:01:00Z'),
        ),
      }},
    ),
  }},
)"""


DEBUG_LOG = """\
unit-otter-0: 10:04:11 ERROR unit.otter/0.juju-log Uncaught exception while in charm code:
Traceback (most recent call last):
  File "/var/lib/juju/agents/unit-otter-0/charm/src/charm.py", line 58, in _on_config_changed
    depth = self.config["depth"]
  File "/var/lib/juju/agents/unit-otter-0/charm/venv/ops/model.py", line 900, in __getitem__
    return self._data[key]
KeyError: 'depth'
unit-otter-0: 10:04:11 ERROR juju.worker.uniter.operation hook "config-changed" (via hook dispatching script: dispatch) failed: exit status 1
unit-kelp-0: 10:04:12 ERROR unit.kelp/0.juju-log could not read the tide table
Traceback (most recent call last):
  File "./src/charm.py", line 9, in tide
OSError: no tide
"""
STATUS_TABLE = """\
Unit      Workload  Agent  Machine  Public address  Ports     Message
kelp/0*   active    idle   1        10.20.0.7       5432/tcp  Primary
otter/0*  {}   idle   0        10.20.0.9       80,443/tcp  {}
"""
WAIT = "TimeoutError: wait timed out after 600s"
DROPPED = """\
jubilant._juju.CLIError: Command '['juju', 'status', '--model', 'jubilant-4be1a07c']' returned non-zero exit status 1.
Stderr:
ERROR connection is shut down"""
PULL = '  Warning  Failed  2m (x4 over 4m)  kubelet  Failed to pull image "example.com/otter:9": {}\n  Warning  Failed  1m  kubelet  Error: ImagePullBackOff'
PACK_ENDING = """\
Failed to run the build script for part 'charm'.
Recommended resolution: Check the build output and verify the project can work with the 'charm' plugin.
Failed to run charmcraft in instance
Full execution log: '/home/runner/.local/state/charmcraft/log/charmcraft-20260504-100000.1.log'
"""
UV_503 = """\
error: Failed to fetch: `https://example.com/simple/ops/`
  Caused by: HTTP status server error (503 Service Unavailable) for url (https://example.com/simple/ops/)
"""

DEPLOYMENTS = {
    "jubilant, a hook": (
        suite(
            "jubilant._juju.WaitError: error function any_error returned true\n"
            + jubilant_status("error", 'hook failed: "config-changed"'),
            captured=f"---- Captured stdout teardown ----\n{DEBUG_LOG}",
        ),
        "otter/0 is in error: hook failed: \"config-changed\", after KeyError: 'depth'",
    ),
    "jubilant, blocked": (
        suite(f"{WAIT}\n" + jubilant_status("blocked", "needs a database")),
        "otter/0 is blocked: needs a database",
    ),
    "jubilant's live log": (
        suite(
            WAIT,
            live="INFO  jubilant.wait:_juju.py:18 [otter/0] status: maintenance (starting)\nINFO  jubilant.wait:_juju.py:18 [otter/0] status changed: maintenance (starting) -> waiting (no peers yet)",
        ),
        "otter/0 is waiting: no peers yet",
    ),
    "old jubilant's live log": (
        suite(
            WAIT,
            live="- .apps['otter'].units['otter/0'].workload_status.current = 'waiting'\n+ .apps['otter'].units['otter/0'].workload_status.current = 'blocked'\n+ .apps['otter'].units['otter/0'].workload_status.message = 'bad depth'",
        ),
        "otter/0 is blocked: bad depth",
    ),
    "libjuju, a unit in error": (
        suite(
            "juju.errors.JujuUnitError: Unit in error: otter/0",
            "KeyError: 'otter'",
            live="  otter/0 [executing] maintenance: starting",
        )
        + step("juju debug-log --replay", DEBUG_LOG, fails=False),
        'hook failed: "config-changed", after KeyError',
    ),
    "libjuju, waiting": (
        suite(
            "asyncio.exceptions.TimeoutError: Timed out waiting for model:\n  otter/1 [idle] waiting: no certificate yet",
            live="  kelp/0 [idle] blocked: for a moment",
        ),
        "otter/1 is waiting: no certificate yet",
    ),
    "a status that a later step dumps": (
        suite("TimeoutError")
        + step("juju status", STATUS_TABLE.format("blocked", "3 peers are needed"), fails=False)
        + step(
            "kubectl get pods",
            "Unable to connect to the server: dial tcp 192.0.2.1:6443: i/o timeout",
        ),
        "otter/0 is blocked: 3 peers are needed",
    ),
    "an assertion on a status": (
        suite(
            "AssertionError: assert 'blocked' == 'active'",
            captured="---- Captured log teardown ----\n"
            + STATUS_TABLE.format("blocked", "no licence"),
        ),
        "otter/0 is blocked: no licence",
    ),
    "an image that does not exist": (
        suite(f"{WAIT}\n" + jubilant_status("waiting", "installing agent"))
        + step(
            "kubectl describe pods",
            PULL.format("rpc error: code = NotFound desc = example.com/otter:9: not found"),
            fails=False,
        ),
        "the image example.com/otter:9 cannot be pulled: not found",
    ),
    "an image, by its unit": (
        'otter/0 [idle] error: unknown container reason "ImagePullBackOff": Back-off pulling image "example.com/otter:9"',
        "the image example.com/otter:9 cannot be pulled",
    ),
    "a pod with no room": (
        suite(WAIT)
        + step(
            "kubectl get events",
            "3m  Warning  FailedScheduling  pod/otter-0  0/1 nodes are available: 1 Insufficient cpu.",
            fails=False,
        ),
        "Insufficient cpu",
    ),
    "a hook's stderr": (
        "unit-otter-2: 10:00:01 WARNING unit.otter/2.install Traceback (most recent call last):\n"
        'unit-otter-2: 10:00:01 WARNING unit.otter/2.install   File "./src/charm.py", line 4, in <module>\n'
        "unit-otter-2: 10:00:01 WARNING unit.otter/2.install ModuleNotFoundError: No module named 'yaml'\n"
        'unit-otter-2: 10:00:02 ERROR juju.worker.uniter.operation hook "install" (via hook dispatching script: dispatch) failed: exit status 1',
        'otter/2 is in error: hook failed: "install", after ModuleNotFoundError',
    ),
    "a charm's traceback alone": (
        DEBUG_LOG.split("\nunit-otter-0: 10:04:11 ERROR juju")[0],
        "KeyError: 'depth'",
    ),
    "a pod's own log": (
        suite("juju.errors.JujuUnitError: Unit in error: otter/0")
        + step(
            "kubectl logs otter-0",
            "[container-agent] ERROR juju-log "
            + DEBUG_LOG.partition("juju-log ")[2].partition("\nunit-")[0],
            fails=False,
        ),
        "KeyError: 'depth'",
    ),
    "a hook that failed on the network": (
        suite(
            "juju.errors.JujuUnitError: Unit in error: otter/0",
            live=DEBUG_LOG.replace("KeyError: 'depth'", "ConnectionError: connection refused"),
        ),
        "otter/0 is in error",
    ),
    "a controller that dropped after a hook had failed": (
        suite(DROPPED, live='  otter/0 [idle] error: hook failed: "start"'),
        'hook failed: "start"',
    ),
    "zaza, an error": (
        '2026-05-04 10:00:00 [INFO] Waiting for environment to settle\nTraceback (most recent call last):\n  File "/z/zaza/model.py", line 9, in check\n    raise UnitError(units)\nzaza.model.UnitError: Units otter/0 in error state',
        "otter/0 is in error",
    ),
    "zaza, a wait": (
        "2026-05-04 10:00:00 [INFO] Timed out waiting for 'otter/1'. The workload status is 'blocked' which is not one of '['active']'\nzaza.model.ModelTimeout: Work state not achieved within timeout.",
        "otter/1 is blocked",
    ),
    "spread": (
        step(
            "spread -v github-ci:",
            "2026-05-04 10:20:00 Error executing github-ci:ubuntu-24.04:tests/spread/charm :\n-----\n"
            + tox_run(
                pytest_run(f"{WAIT}\n" + jubilant_status("blocked", "no bucket")),
                folder="/root/project",
            )
            + "-----\n2026-05-04 10:20:09 Failed tasks: 1\n    - github-ci:ubuntu-24.04:tests/spread/charm\nerror: unsuccessful run",
        ),
        "otter/0 is blocked: no bucket",
    ),
    "a charm that Juju refuses": (
        suite(
            DROPPED.replace(
                "connection is shut down",
                'selecting releases: charm or bundle not found for channel "9/edge"',
            )
        ),
        'not found for channel "9/edge"',
    ),
    "a wait and nothing else": (suite(WAIT), "wait timed out"),
    "kubectl's wait": (
        step(
            "kubectl wait --for=condition=Ready pod/otter-0",
            "error: timed out waiting for the condition on pods/otter-0",
        ),
        "pods/otter-0",
    ),
    "terraform apply": (
        step(
            "terraform apply",
            '╷\n│ Error: Client Error\n│ \n│   with juju_application.otter,\n│   on main.tf line 2, in resource "juju_application" "otter":\n│    2: resource "juju_application" "otter" {\n│ \n│ Unable to create application, got error: unknown option "depth"\n╵',
        ),
        'unknown option "depth"',
    ),
}
TESTS = {
    "an assertion": (
        suite("assert 3 == 4\n +  where 3 = depth()", "KeyError: 'x'"),
        "test_dive_0 fails: assert 3 == 4 (and 1 more test)",
    ),
    "a unit that was blocked on the way": (
        suite("KeyError: 'url'", live="  otter/0 [idle] blocked: needs a database"),
        "KeyError: 'url'",
    ),
    "the workload refuses": (
        suite(
            "requests.exceptions.ConnectionError: HTTPConnectionPool(host='10.1.4.7', port=8080): Max retries exceeded (Caused by NewConnectionError('[Errno 111] Connection refused'))"
        ),
        "ConnectionError",
    ),
    "the workload is unavailable": (
        suite(
            "requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: http://otter.test/"
        ),
        "503",
    ),
    "a command in a unit": (
        suite(
            "jubilant._task.TaskError: task error: Task 4: status 'failed'\ncurl: (7) Failed to connect to example.com port 80"
        ),
        "TaskError",
    ),
    "a real failure beside an outage": (
        suite(DROPPED, "assert 1 == 2"),
        "test_dive_1 fails: assert 1 == 2",
    ),
    "an outage in the clean-up": (
        suite("assert 1 == 2") + step("juju destroy-model test", "ERROR connection is shut down"),
        "assert 1 == 2",
    ),
    "an outage in another env": (
        step(
            "tox",
            tox_run(UV_503, "static", "uv run pyright")
            + tox_run(pytest_run("assert 1 == 2"), "unit"),
        ),
        "assert 1 == 2",
    ),
    "a runner lost after a test had failed": (
        step(
            "pytest -v",
            "tests/test_a.py::test_swim FAILED [ 10%]\ntests/test_a.py::test_float ",
            fails=False,
        )
        + "##[error]The runner has received a shutdown signal.\n##[error]The operation was canceled.",
        "test_swim",
    ),
    "a timeout in a name": (
        "FAILED tests/test_a.py::test_connection_timeout - assert 5 == 30\n=== 1 failed in 1.0s ===",
        "test_connection_timeout fails: assert 5 == 30",
    ),
    "Python's own traceback, retried": (
        '____ test_swim ____\nTraceback (most recent call last):\n  File "tests/test_a.py", line 4, in test_swim\n    assert rows\nAssertionError: no rows were copied\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File "/v/tenacity/__init__.py", line 3, in iter\n    raise retry_exc\ntenacity.RetryError: RetryError[<Future at 0x7f00 state=finished raised AssertionError>]',
        "test_swim fails: AssertionError: no rows were copied",
    ),
    "a module that cannot be imported": (
        "==== ERRORS ====\n____ ERROR collecting tests/unit/test_a.py ____\ntests/unit/test_a.py:3: in <module>\n    from ops import Otter\nE   ImportError: cannot import name 'Otter' from 'ops'",
        "cannot import name 'Otter'",
    ),
    "an excerpt with no title": (
        ">       assert depth() == 4\nE       assert 3 == 4",
        "a test fails: assert 3 == 4",
    ),
    "stestr": (
        'Captured traceback:\n~~~~\n    Traceback (most recent call last):\n      File "unit_tests/test_a.py", line 3, in test_b\n    AssertionError: no call\n\nTotals\n - Failed: 1',
        "AssertionError: no call",
    ),
    "unittest": (
        'FAIL: test_swim (unit_tests.test_a.TestA)\n------\nTraceback (most recent call last):\n  File "unit_tests/test_a.py", line 4, in test_swim\n    self.assertEqual(1, 2)\nAssertionError: 1 != 2\n\n------\nRan 9 tests in 0.1s\n\nFAILED (failures=1)',
        "test_swim fails: AssertionError: 1 != 2",
    ),
}
BUILDS = {
    "a wheel in a part": (
        step(
            "charmcraft pack -v",
            "::    ::   error: subprocess-exited-with-error\n::    ::   × Building wheel for fins (pyproject.toml) did not run successfully.\n::    ::   ╰─> [9 lines of output]\n::    ::       running build_rust\n::    ::       error: can't find Rust compiler\n::    ::       [end of output]\n::    ::   ERROR: Failed building wheel for fins\n"
            + PACK_ENDING,
        ),
        "can't find Rust compiler",
    ),
    "a part and no reason": (
        action(
            "canonical/charming-actions/upload-charm@2",
            PACK_ENDING + "##[error]The process '/usr/bin/sudo' failed with exit code 1",
        ),
        "for part 'charm'",
    ),
    "a bad project file": (
        step(
            "charmcraft pack",
            "Bad charmcraft.yaml content:\n- extra field 'fur' not permitted in top-level configuration\nFull execution log: '/h/charmcraft.log'",
        ),
        "extra field 'fur'",
    ),
    "in a fixture": (
        suite(
            "RuntimeError: Failed to build charm at path `.`:\n    command used: `charmcraft pack`\n    stderr: :: ERROR: Could not find a version that satisfies the requirement fins==9\n"
            + PACK_ENDING
        ),
        "fins==9",
    ),
    "a rock": (
        step(
            "rockcraft pack",
            "Cannot find package listed in 'build-packages': libfins-dev\nFailed to execute rockcraft in instance.",
        ),
        "libfins-dev",
    ),
}
SET_UPS = {
    "a conflict": (
        step(
            "pip install -r requirements.txt",
            "ERROR: Cannot install fins==1 and kelp==2 because these package versions have conflicting dependencies.\n\nThe conflict is caused by:\n    kelp 2 depends on fins>1\n\nTo fix this you could try to:\n1. loosen the range\n2. remove versions\n\nERROR: ResolutionImpossible: for help visit https://example.com/",
        ),
        "fins==1 and kelp==2",
    ),
    "a package that does not build": (
        step(
            "pip install fins",
            "  error: subprocess-exited-with-error\n  \n  × Getting requirements to build wheel did not run successfully.\n  │ exit code: 1\n  ╰─> [4 lines of output]\n      Traceback (most recent call last):\n        File \"<string>\", line 2, in <module>\n      ModuleNotFoundError: No module named 'pkg_resources'\n      [end of output]\n  \nerror: subprocess-exited-with-error\n\n× Getting requirements to build wheel did not run successfully.\n│ exit code: 1\n╰─> See above for output.",
        ),
        "No module named 'pkg_resources'",
    ),
    "no program": (
        step("poetry install", "/home/runner/work/_temp/1f.sh: line 1: poetry: command not found"),
        "poetry: command not found",
    ),
    "no program in tox": (
        tox_run(
            "lint: Exception running subprocess [Errno 2] No such file or directory: 'poetry'",
            "lint",
            "poetry install",
        ),
        "a program is missing",
    ),
    "no program in a test": (
        suite("FileNotFoundError: [Errno 2] No such file or directory: 'charmcraft'"),
        "'charmcraft'",
    ),
    "no Python": (
        action(
            "actions/setup-python@v6",
            "##[error]The version '3.5' with architecture 'x64' was not found for Ubuntu 24.04.\nThe list of all available versions can be found here: https://example.com/",
        ),
        "'3.5'",
    ),
    "no Python in tox": (
        "py38: failed with could not find python interpreter matching any of the specs py38\n  py38: FAIL code 1 (0.01 seconds)",
        "the Python that the job needs",
    ),
    "a full disk": (suite("OSError: [Errno 28] No space left on device"), "disk is full"),
    "an evicted pod": (
        suite(WAIT)
        + step(
            "kubectl get events",
            "1m  Warning  Evicted  pod/otter-0  The node was low on resource: ephemeral-storage.",
            fails=False,
        ),
        "disk is full",
    ),
    "a stale package list": (
        step(
            "sudo apt-get install fins",
            "E: Failed to fetch http://example.com/fins_1.deb  404  Not Found [IP: 192.0.2.1 80]\nE: Unable to fetch some archives, maybe run apt-get update or try with --fix-missing?",
        ),
        "404 Not Found",
    ),
    "a lasting error after a transient one": (
        step(
            "sudo snap install fins",
            'error: unable to contact snap store\nerror: snap "fins" not found',
        ),
        'snap "fins" not found',
    ),
    "no token": (
        step("gh pr view", "gh: Resource not accessible by integration (HTTP 403)"),
        "permission",
    ),
    "bootstrap": (
        action(
            "charmed-kubernetes/actions-operator@main",
            "ERROR failed to bootstrap model: no matching agent binaries available\n##[error]The process '/usr/bin/sg' failed with exit code 1",
        ),
        "no matching agent binaries",
    ),
    "an action that does not exist": (
        "Prepare all required actions\n##[error]Unable to resolve action `acme/dive@v9`, unable to find version `v9`",
        "acme/dive@v9",
    ),
    "a checker that crashes": (
        tox_run(
            'Traceback (most recent call last):\n  File "/v/site-packages/pflake8/__init__.py", line 7, in <module>\n    class A(config.Finder):\nAttributeError: no Finder',
            "lint",
            "pflake8 src",
        ),
        "no Finder",
    ),
    "no memory": (
        step("pytest", "tests/test_a.py ..", fails=False)
        + "##[error]Process completed with exit code 137.",
        "memory",
    ),
    "tox itself": (
        step(
            "tox -e swim",
            "ROOT: HandledError| provided environments not found in configuration file:\nswim",
        ),
        "swim",
    ),
    "a service of the job's own": (
        step(
            "curl localhost:8080",
            "curl: (7) Failed to connect to localhost port 8080 after 0 ms: Connection refused",
        ),
        "localhost",
    ),
}
OUTAGES = {
    "links that are only busy": (
        action(
            "lycheeverse/lychee-action@v2",
            f"### Errors in README.md\n* [429] <https://example.com/busy> | Too Many Requests\n{EXIT}",
        ),
        "example.com/busy",
    ),
    "Terraform's registry": (
        step(
            "terraform init",
            "╷\n│ Error: Failed to query available provider packages\n│\n│ Could not retrieve the list of available versions for provider juju/juju: the request failed\n│ after 2 attempts, please try again later: 502 Bad\n│ Gateway returned from https://example.com/v1\n╵",
        ),
        "provider packages",
    ),
    "the controller, by jubilant": (suite(DROPPED, DROPPED), "ERROR connection is shut down"),
    "the controller, by libjuju": (
        suite("websockets.exceptions.ConnectionClosedError: no close frame received or sent"),
        "ConnectionClosedError",
    ),
    "the controller, by a subprocess": (
        suite(
            "subprocess.CalledProcessError: Command '['juju', 'add-model']' returned non-zero exit status 1.",
            captured="---- Captured stderr call ----\nERROR unable to connect to API: dial tcp 10.0.0.4:17070: connect: connection refused",
        ),
        "unable to connect to API",
    ),
    "Charmhub's name": (
        step(
            "juju deploy kelp",
            'ERROR resolving with preferred channel: Post "https://example.com/refresh": dial tcp: lookup example.com on 10.0.0.10:53: server misbehaving',
        ),
        "server misbehaving",
    ),
    "an index, in tox": (step("tox -e unit", tox_run(UV_503, "unit", "uv run pytest")), "503"),
    "an index, while packing": (
        step(
            "charmcraft pack", "".join(f":: {line}\n" for line in UV_503.splitlines()) + PACK_ENDING
        ),
        "503",
    ),
    "a registry's rate limit": (
        suite(WAIT)
        + step(
            "kubectl describe pods",
            PULL.format("429 Too Many Requests - Server message: toomanyrequests: slow down"),
            fails=False,
        ),
        "example.com/otter:9",
    ),
    "Docker's rate limit": (
        step(
            "docker pull otter",
            "Error response from daemon: toomanyrequests: You have reached your pull rate limit.",
        ),
        "toomanyrequests",
    ),
    "GitHub's rate limit": (
        action("acme/label@v1", "##[error]API rate limit exceeded for installation ID 12."),
        "rate limit",
    ),
    "an upload": (
        action(
            "actions/upload-artifact@v7",
            "Artifact name is valid!\n##[error]Failed to CreateArtifact: Unable to make request: ETIMEDOUT\nCheck that the runner can reach all endpoints",
        ),
        "ETIMEDOUT",
    ),
    "an action's download": (
        "##[warning]Back off 12 seconds before retry.\n##[error]Response status code does not indicate success: 503 (Service Unavailable).",
        "503",
    ),
    "a clone": (
        action(
            "actions/checkout@v6",
            "##[error]fatal: unable to access 'https://example.com/a/': The requested URL returned error: 500\nThe process '/usr/bin/git' failed with exit code 128\nWaiting 11 seconds before trying again\n##[error]fatal: unable to access 'https://example.com/a/': The requested URL returned error: 500\n##[error]The process '/usr/bin/git' failed with exit code 128",
        ),
        "returned error: 500",
    ),
    "a clone that pip runs": (
        step(
            "pip install fins",
            "  × git clone https://example.com/fins did not run successfully.\n  │ exit code: 128\n  ╰─> [1 lines of output]\n      fatal: unable to access 'https://example.com/fins/': Could not resolve host: example.com\n      [end of output]\nerror: subprocess-exited-with-error\n\n× git clone https://example.com/fins did not run successfully.\n│ exit code: 128\n╰─> See above for output.",
        ),
        "Could not resolve host",
    ),
    "a mirror": (
        step(
            "sudo apt-get install fins",
            "E: Failed to fetch http://example.com/fins.deb  Unable to connect to example.com:http:\nE: Unable to fetch some archives, maybe run apt-get update or try with --fix-missing?",
        ),
        "Unable to connect",
    ),
    "curl": (
        step("curl -fO https://example.com/a", "curl: (56) Recv failure: Connection reset by peer"),
        "curl: (56)",
    ),
    "a runner that shut down": (
        step(
            "tox -e integration",
            "integration: commands[0]> pytest\ntests/test_a.py::test_a PASSED\nintegration: exit -2 (9.0 seconds) /w> pytest",
            fails=False,
        )
        + "##[error]The runner has received a shutdown signal. This can happen.\n##[error]The operation was canceled.",
        "shutdown signal",
    ),
}
FINDINGS = {
    "ruff": (
        step(
            "tox -e lint",
            tox_run(
                "src/charm.py:3:8: F401 [*] `os` imported but unused\nsrc/charm.py:9:1: E402 Too late",
                "lint",
                "ruff check src",
            ),
        ),
        "ruff reports src/charm.py:3: F401 `os` imported but unused (and 1 more)",
    ),
    "a transient error that was retried": (
        step("make fmt-check\nterraform fmt -check", "curl: (28) Operation timed out\nmain.tf"),
        "main.tf",
    ),
    "licence headers": (
        action(
            "apache/skywalking-eyes/header@v1",
            f"ERROR the following files don't have a valid license header: \nsrc/fins.py \nERROR one or more files does not have a valid license header\n{EXIT}",
        ),
        "src/fins.py",
    ),
    "the CLA": (
        action(
            "canonical/has-signed-canonical-cla@v2",
            "- someone (someone@example.com) ✗ (CLA not signed)\n##[error]CLA Check - FAILED",
        ),
        "someone@example.com",
    ),
    "Sphinx's links": (
        step(
            "make linkcheck",
            "(  index: line  4) ok  https://example.com/\n(  how-to: line  9) broken    https://example.com/gone - 404 Client Error: Not Found\nbuild finished with problems.\nmake: *** [Makefile:9: linkcheck] Error 1",
        ),
        "example.com/gone",
    ),
    "lychee": (
        action(
            "lycheeverse/lychee-action@v2",
            f"### Errors in README.md\n* [404] <https://example.com/gone> | Not Found\n* [429] <https://example.com/busy> | Too Many Requests\n{EXIT}",
        ),
        "example.com/gone",
    ),
    "Vale": (
        step(
            "make vale",
            " docs/index.md\n 4:2  error  Did you mean 'otter'?  Vale.Spelling\n\n✖ 1 error, 0 warnings and 0 suggestions in 3 files.",
        ),
        "docs/index.md:4: Vale.Spelling Did you mean",
    ),
    "spelling": (
        step(
            "make spelling",
            "Misspelled words:\n<htmlcontent> _build/index.html: html>body>p\n--------\nottter\n--------\n\n!!!Spelling check failed!!!",
        ),
        "ottter",
    ),
    "Sphinx": (
        step(
            "make html",
            "docs/index.md:7: WARNING: undefined label: 'dive' [ref.ref]\nbuild finished with problems, 1 warning.",
        ),
        "undefined label: 'dive'",
    ),
    "terraform validate": (
        step(
            "terraform validate",
            '╷\n│ Error: Unsupported argument\n│ \n│   on main.tf line 4, in resource "juju_application" "otter":\n│    4:   model = var.model\n│ \n│ An argument named "model" is not expected here.\n╵\n##[error]Terraform exited with code 1.',
        ),
        'An argument named "model"',
    ),
    "yamllint": (
        step(
            "yamllint .",
            "./charmcraft.yaml\n  7:81  error  line too long (99 > 80 characters)  (line-length)",
        ),
        "yamllint reports charmcraft.yaml:7",
    ),
    "a title": (
        action(
            "amannn/action-semantic-pull-request@v6",
            '##[error]No release type found in pull request title "Dive".\n\nAvailable types:\n - feat: A feature',
        ),
        "No release type",
    ),
    "an image scan": (
        action(
            "aquasecurity/trivy-action@v1",
            f"Total: 1 (HIGH: 1)\n│ libfins │ CVE-2026-1234 │ HIGH │ fixed │\n{EXIT}",
        ),
        "CVE-2026-1234",
    ),
    "a script of the charm's own": (
        checkout()
        + step(
            "./check-notes.sh",
            "Looking at 3 files\nThe release notes must have an entry for this change\nSee the guide",
        ),
        "release notes must",
    ),
}
ANOTHER_JOBS = {
    "operator-workflows": (
        step(
            "[ 'success' = 'success' ] || (echo vale failed && false)\n[ 'failure' = 'success' ] || (echo lint failed && false)",
            "lint failed",
        ),
        "needs has failed",
    ),
    "alls-green": (
        action(
            "re-actors/alls-green@v1", f"# ❌ Some of the required to succeed jobs failed\n{EXIT}"
        ),
        "needs has failed",
    ),
    "a result in a variable": (
        step('RESULT="failure"\ntest $RESULT = success'),
        "needs has failed",
    ),
    "a bare exit": (step("exit 1"), "needs has failed"),
    "an artifact": (
        checkout()
        + action(
            "actions/download-artifact@v8",
            "##[error]Unable to download artifact(s): Artifact not found for name: otter-charm\n        Please ensure that it has not expired.",
        ),
        "otter-charm",
    ),
}
TIME_LIMITS = {
    "a step": (
        step("tox -e integration", "  otter/0 [idle] blocked: no bucket", fails=False)
        + "##[error]The action 'Test' has timed out after 40 minutes.",
        "40 minutes",
    ),
    "spread": (step("spread", "<kill-timeout reached>\nerror: unsuccessful run"), "kill-timeout"),
    "a cancellation with no annotation": (
        step("make", fails=False) + "##[error]The operation was canceled.",
        "time limit",
    ),
}
CASES = {
    f"{kind.name.lower()}: {name}": (text, kind, words)
    for kind, cases in {
        Kind.DEPLOYMENT: DEPLOYMENTS,
        Kind.TESTS: TESTS,
        Kind.BUILD: BUILDS,
        Kind.SET_UP: SET_UPS,
        Kind.OUTAGE: OUTAGES,
        Kind.FINDINGS: FINDINGS,
        Kind.ANOTHER_JOB: ANOTHER_JOBS,
        Kind.TIME_LIMIT: TIME_LIMITS,
    }.items()
    for name, (text, words) in cases.items()
}
