# Rewritten logs of failed jobs, model-labelled. `Case` in ../causes.py explains the fields.

- name: an application never gets a unit
  basis: quoted
  kinds: [DEPLOYMENT]
  transient: unclear
  phrases: [not enough units, probe-tester]
  run: tox -vve integration
  output: |
    tests/integration/test_probe.py::test_deploys PASSED
    tests/integration/test_probe.py::test_scrapes_the_tester
    INFO     juju.model:model.py:2679 Waiting for model:
      probe-tester (not enough units yet - 0/2)
    INFO     juju.model:model.py:2679 Waiting for model:
      probe-tester (not enough units yet - 0/2)
    FAILED
    =================================== FAILURES ===================================
    ___________________________ test_scrapes_the_tester ____________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_probe.py", line 58, in test_scrapes_the_tester
        await ops_test.model.wait_for_idle(apps=[TESTER], wait_for_units=2)
      File "<site>/juju/model.py", line 2677, in wait_for_idle
        raise jasyncio.TimeoutError("Timed out waiting for model:\n" + busy)
    asyncio.exceptions.TimeoutError: Timed out waiting for model:
    probe-tester (not enough units yet - 0/2)
    =================== 1 failed, 1 passed in 901.77s (0:15:01) ====================
    ERROR:   integration: commands failed

- name: the controller does not know the base
  basis: quoted
  kinds: [DEPLOYMENT, TESTS]
  phrases: [ubuntu@26.04]
  run: make integration
  output: |
    uv run pytest -q tests/integration
    ..FF.F                                                                   [100%]
    =================================== FAILURES ===================================
    _______________________________ test_is_trusted ________________________________
    tests/integration/test_loom.py:44: in test_is_trusted
        await model.deploy("spindle", trust=True)
    .venv/lib/python3.12/site-packages/juju/model.py:1912: in deploy
        raise JujuError(result.error.message)
    E   juju.errors.JujuError: base: ubuntu@26.04/stable
    =========================== short test summary info ============================
    FAILED tests/integration/test_loom.py::test_is_trusted - juju.errors.JujuError: base: ubuntu@26.04/stable
    FAILED tests/integration/test_loom.py::test_copies_a_file - juju.errors.JujuError: base: ubuntu@26.04/stable
    FAILED tests/integration/test_loom.py::test_is_removed - juju.errors.JujuError: base: ubuntu@26.04/stable
    3 failed, 3 passed in 411.90s (0:06:51)
    make: *** [Makefile:31: integration] Error 1
  exit: 2

- name: the node has no room for more pods
  basis: quoted
  kinds: [DEPLOYMENT]
  phrases: [Too many pods, nodes are available]
  run: |
    juju deploy ./bundle.yaml --trust
    juju wait-for model mill --timeout 30m --query='forEach(units, u => u.workload-status == "active")'
  output: |
    Located charm "granary" in charm-hub, channel 2/stable
    Located charm "sieve" in charm-hub, channel 2/stable
    Executing changes:
    - deploy application granary from charm-hub with 1 unit with 2/stable
    - deploy application sieve from charm-hub with 1 unit with 2/stable
    - add relation sieve:storage - granary:storage
    Deploy of bundle completed.
    model "mill" found, waiting...
    model "mill" found, waiting...
    ERROR timed out waiting for "mill" to reach goal state
  later:
    run: juju status
    output: |
      Model  Controller  Cloud/Region        Version  SLA          Timestamp
      mill   ci-41b      microk8s/localhost  3.5.4    unsupported  13:02:18Z

      Unit        Workload  Agent  Address     Ports     Message
      granary/0*  blocked   idle               9000/TCP  0/1 nodes are available: 1 Too many pods. preemption: 0/1 nodes are available: 1 No preemption victims found for inco...
      sieve/0*    waiting   idle   192.0.2.77            Waiting for storage relation data

- name: Pebble refuses a call in a hook
  basis: quoted
  kinds: [DEPLOYMENT]
  phrases: [config-changed, APIError, mirrord]
  run: tox -e integration
  output: |
    tests/integration/test_easel.py::test_deploys FAILED
    tests/integration/test_easel.py::test_serves_dashboards XFAIL (aborted)
    INFO     pytest_operator.plugin:plugin.py:477 Model status:

    App    Version  Status   Scale  Charm      Channel  Rev  Address      Exposed  Message
    easel           waiting      1  easel-k8s             0  192.0.2.208  no       installing agent

    Unit      Workload  Agent  Address     Ports  Message
    easel/0*  error     idle   192.0.2.18         hook failed: "config-changed"

    INFO     pytest_operator.plugin:plugin.py:483 Juju error logs:

    unit-easel-0: 09:31:07 ERROR unit.easel/0.juju-log Uncaught exception while in charm code:
    Traceback (most recent call last):
      File "/var/lib/juju/agents/unit-easel-0/charm/venv/ops/pebble.py", line 1553, in _request_raw
        response = self.opener.open(request, timeout=self.timeout)
    urllib.error.HTTPError: HTTP Error 500: Internal Server Error

    During handling of the above exception, another exception occurred:

    Traceback (most recent call last):
      File "./src/charm.py", line 512, in <module>
        main(EaselCharm)
      File "./src/charm.py", line 204, in _on_config_changed
        self.replica.exec(["mirrord", "version"]).wait_output()
      File "/var/lib/juju/agents/unit-easel-0/charm/venv/ops/pebble.py", line 1564, in _request_raw
        raise APIError(body, code, status, message)
    ops.pebble.APIError: cannot find executable "mirrord"
    unit-easel-0: 09:31:07 ERROR juju.worker.uniter.operation hook "config-changed" (via hook dispatching script: dispatch) failed: exit status 1
    =========================== short test summary info ============================
    FAILED tests/integration/test_easel.py::test_deploys - juju.errors.JujuUnitError: Unit in error: easel/0
    =================== 1 failed, 1 xfailed in 203.18s (0:03:23) ===================
      integration: FAIL code 1 (221.09=setup[16.40]+cmd[204.69] seconds)
      evaluation failed :( (221.15 seconds)

- name: a charm deployed without trust
  basis: reconstructed
  kinds: [DEPLOYMENT]
  phrases: [leader-elected, forbidden]
  run: tox run -e integration -- --model testing
  output: |
    tests/integration/test_ledger.py::test_deploys
    INFO     juju.model:model.py:2957 Waiting for model:
      ledger-k8s/0 [executing] maintenance: installing charm software
    FAILED
    =========================== short test summary info ============================
    FAILED tests/integration/test_ledger.py::test_deploys - juju.errors.JujuUnitError: Unit in error: ledger-k8s/0
    ========================= 1 failed in 96.40s (0:01:36) =========================
    integration: exit 1 (98.02 seconds) <root>> poetry run pytest -v --tb native tests/integration --model testing pid=8841
      integration: FAIL code 1 (112.70=setup[0.06]+cmd[14.62,98.02] seconds)
      evaluation failed :( (112.77 seconds)
  later:
    run: juju debug-log --replay --no-tail
    output: |
      unit-ledger-k8s-0: 14:20:31 INFO juju.worker.uniter found queued "leader-elected" hook
      unit-ledger-k8s-0: 14:20:33 ERROR unit.ledger-k8s/0.juju-log Uncaught exception while in charm code:
      Traceback (most recent call last):
        File "/var/lib/juju/agents/unit-ledger-k8s-0/charm/./src/charm.py", line 388, in _on_leader_elected
          self._create_services()
        File "/var/lib/juju/agents/unit-ledger-k8s-0/charm/venv/lightkube/core/generic_client.py", line 190, in raise_for_status
          raise transform_exception(e)
      lightkube.core.exceptions.ApiError: pods "ledger-k8s-0" is forbidden: User "system:serviceaccount:testing:ledger-k8s" cannot get resource "pods" in API group "" in the namespace "testing"
      unit-ledger-k8s-0: 14:20:33 ERROR juju.worker.uniter.operation hook "leader-elected" (via hook dispatching script: dispatch) failed: exit status 1
      unit-ledger-k8s-0: 14:20:33 INFO juju.worker.uniter awaiting error resolution for "leader-elected" hook

- name: a hook fails under jubilant
  basis: reconstructed
  kinds: [DEPLOYMENT]
  phrases: [config-changed, gauge-exporter]
  run: uvx --with tox-uv tox -e integration
  output: |
    tests/integration/test_gauge.py::test_deploy
    INFO     jubilant:_juju.py:402 cli: juju deploy --model jubilant-3fa90c12 ./gauge_amd64.charm
    INFO     jubilant.wait:_juju.py:1121 wait: status changed:
    - .apps['gauge'].app_status.current = 'maintenance'
    + .apps['gauge'].app_status.current = 'error'
    + .apps['gauge'].app_status.message = 'hook failed: "config-changed"'
    FAILED
    =================================== FAILURES ===================================
    _________________________________ test_deploy __________________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_gauge.py", line 19, in test_deploy
        juju.wait(jubilant.all_active, error=jubilant.any_error)
      File "<site>/jubilant/_juju.py", line 1126, in wait
        raise WaitError(f'error function {name} returned true\n{status}')
    jubilant._juju.WaitError: error function any_error returned true
    Status(
      model=ModelStatus(name='jubilant-3fa90c12', type='iaas', controller='concierge-lxd', cloud='localhost', version='3.6.9'),
      apps={
        'gauge': AppStatus(
          charm='local:gauge-0',
          app_status=StatusInfo(current='error', message='hook failed: "config-changed"', since='04 Mar 2026 10:12:09Z'),
          subordinate_to=['host'],
        ),
      },
    )
    --------------------------- Captured stderr teardown ---------------------------
    unit-gauge-0: 10:12:08 ERROR unit.gauge/0.juju-log Uncaught exception while in charm code:
    Traceback (most recent call last):
      File "/var/lib/juju/agents/unit-gauge-0/charm/src/service.py", line 140, in restart
        raise ExporterError(f"{self.name} did not start")
    service.ExporterError: gauge-exporter did not start
    =========================== short test summary info ============================
    FAILED tests/integration/test_gauge.py::test_deploy - jubilant._juju.WaitError: error function any_error returned true
    ======================== 1 failed in 331.50s (0:05:31) =========================
      integration: FAIL code 1 (334.61=setup[1.92]+cmd[332.69] seconds)
      evaluation failed :( (334.66 seconds)

- name: a packed charm has no dispatch
  basis: quoted
  kinds: [DEPLOYMENT, BUILD]
  phrases: [no hooks nor dispatch]
  run: tox -e integration
  output: |
    tests/integration/test_bench.py::test_deploy ERROR
    ==================================== ERRORS ====================================
    ________________________ ERROR at setup of test_deploy _________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/conftest.py", line 40, in app
        juju.deploy(charm, "bench")
      File "<site>/jubilant/_juju.py", line 411, in _cli
        raise CLIError(e.returncode, e.cmd, e.stdout, e.stderr) from None
    jubilant._juju.CLIError: Command '['juju', 'deploy', '--model', 'jubilant-0c7712de', './bench_amd64.charm', 'bench']' returned non-zero exit status 1.
    Stderr:
    ERROR invalid charm "bench": has no hooks nor dispatch file

    =========================== short test summary info ============================
    ERROR tests/integration/test_bench.py::test_deploy - jubilant._juju.CLIError: Command '['juju', 'deploy', '--model', 'jubilant-0c7712de', './bench_amd64.charm', 'bench']' returned non-zero exit status 1.
    =============================== 1 error in 9.84s ===============================
      integration: FAIL code 1 (13.55=setup[2.91]+cmd[10.64] seconds)
      evaluation failed :( (13.61 seconds)

- name: a workload fails its health check
  basis: quoted
  kinds: [DEPLOYMENT]
  phrases: [health check, chute-api]
  run: tox -e integration
  output: |
    INFO     juju.model:model.py:2759 Waiting for model:
      chute-api/0 [idle] maintenance: Workload failed health check
      chute-store/0 [executing] maintenance: Applying the schema
    INFO     juju.model:model.py:2759 Waiting for model:
      chute-api/0 [idle] maintenance: Workload failed health check
    FAILED
    =================================== FAILURES ===================================
    _____________________________ test_bundle_settles ______________________________
    tests/integration/test_bundle.py:52: in test_bundle_settles
        await ops_test.model.wait_for_idle(status="active", raise_on_error=False, timeout=1500)
    .tox/integration/lib/python3.10/site-packages/juju/model.py:2757: in wait_for_idle
        raise jasyncio.TimeoutError("Timed out waiting for model:\n" + busy)
    E   asyncio.exceptions.TimeoutError: Timed out waiting for model:
    E   chute-api/0 [idle] maintenance: Workload failed health check
    =========================== short test summary info ============================
    FAILED tests/integration/test_bundle.py::test_bundle_settles - asyncio.exceptions.TimeoutError: Timed out waiting for model:
    ======================== 1 failed in 1622.08s (0:27:02) ========================
      integration: FAIL code 1 (1650.12=setup[26.33]+cmd[1623.79] seconds)
      evaluation failed :( (1650.20 seconds)
  later:
    run: kubectl logs -n mill chute-api-0
    output: |
      2026-01-19T07:02:11.310Z [container-agent] 2026-01-19 07:02:11 WARNING juju-log probe: dial tcp 127.0.0.1:8888: connect: connection refused
      2026-01-19T07:02:11.608Z [container-agent] 2026-01-19 07:02:11 ERROR juju-log Failed update status with error: Workload failed health check
      2026-01-19T07:02:12.011Z [container-agent] 2026-01-19 07:02:12 INFO juju.worker.uniter.operation runhook.go:159 ran "update-status" hook (via hook dispatching script: dispatch)

- name: a machine has no agent binaries
  basis: quoted
  kinds: [DEPLOYMENT]
  phrases: [no matching agent binaries]
  run: tox -e func
  output: |
    INFO     juju.model:model.py:2957 Waiting for model:
      vat/0 [allocating] waiting: waiting for machine
    FAILED
    INFO     pytest_operator.plugin:plugin.py:862 Model status:

    Unit   Workload  Agent       Machine  Public address  Ports  Message
    vat/0  waiting   allocating  0                               waiting for machine

    Machine  State  Address  Inst id  Base          AZ  Message
    0        down            pending  ubuntu@23.10      no matching agent binaries available

    =================================== FAILURES ===================================
    _________________________________ test_deploy __________________________________
    Traceback (most recent call last):
      File "<root>/tests/functional/test_vat.py", line 24, in test_deploy
        await ops_test.model.wait_for_idle(apps=["vat"], timeout=900)
    asyncio.exceptions.TimeoutError: Timed out waiting for model:
    vat/0 [allocating] waiting: waiting for machine
    ======================== 1 failed in 934.45s (0:15:34) =========================
      func: FAIL code 1 (960.02=setup[24.11]+cmd[935.91] seconds)
      evaluation failed :( (960.10 seconds)

- name: a Go test finds an application waiting
  basis: quoted
  kinds: [DEPLOYMENT, TESTS]
  transient: unclear
  phrases: [is not active, TestAcc_Module_Bindings]
  run: go test -timeout 40m -v ./terraform/tests/
  output: |
    === RUN   TestAcc_Module_Defaults
    --- PASS: TestAcc_Module_Defaults (88.21s)
    === RUN   TestAcc_Module_Bindings
        module_test.go:133: Step 2/3 error: Check failed: Check 3/4 error: application wicket is not active, status: waiting
    --- FAIL: TestAcc_Module_Bindings (241.07s)
    === RUN   TestAcc_Module_Storage
    --- PASS: TestAcc_Module_Storage (102.55s)
    FAIL
    FAIL	example.com/wicket/terraform/tests	431.902s
    FAIL

- name: a new websockets breaks libjuju
  basis: reconstructed
  kinds: [TESTS, SET_UP]
  phrases: [has no attribute, AttributeError]
  run: tox -e integration
  output: |
    tests/integration/test_dock.py::test_deploy
    INFO     pytest_operator.plugin:plugin.py:675 Adding model ci-90e:test-dock-7hfa on cloud microk8s
    ERROR
    ==================================== ERRORS ====================================
    ________________________ ERROR at setup of test_deploy _________________________
    Traceback (most recent call last):
      File "<site>/juju/client/connection.py", line 873, in _connect_with_login
        result = (await self.login())['response']
      File "<site>/juju/client/connection.py", line 643, in rpc
        if self.monitor.status == Monitor.DISCONNECTED:
      File "<site>/juju/client/connection.py", line 222, in status
        if stopped or not connection._ws.open:
    AttributeError: 'ClientConnection' object has no attribute 'open'
    =========================== short test summary info ============================
    ERROR tests/integration/test_dock.py::test_deploy - AttributeError: 'ClientConnection' object has no attribute 'open'
    =============================== 1 error in 1.92s ===============================
      integration: FAIL code 1 (30.16=setup[27.02]+cmd[3.14] seconds)
      evaluation failed :( (30.22 seconds)

- name: a unittest assertion fails
  basis: quoted
  kinds: [TESTS]
  phrases: [test_prunes_the_index, False is not true]
  run: tox -e py3
  output: |
    py3 run-test: commands[0] | nosetests --with-coverage tests/
    ..............................F.........
    ======================================================================
    FAIL: test_prunes_the_index (tests.test_disk.DiskTest)
    ----------------------------------------------------------------------
    Traceback (most recent call last):
      File "<root>/tests/test_disk.py", line 212, in test_prunes_the_index
        self.assertTrue(write.called)
    AssertionError: False is not true

    Name              Stmts   Miss  Cover
    -------------------------------------
    hooks/disk.py       118      9    92%
    hooks/errors.py      14      0   100%
    ----------------------------------------------------------------------
    Ran 40 tests in 1.208s

    FAILED (failures=1)
    ERROR: InvocationError for command <root>/.tox/py3/bin/nosetests --with-coverage tests/ (exited with code 1)
    ERROR:   py3: commands failed

- name: a state does not fit the charm
  basis: reconstructed
  kinds: [TESTS]
  phrases: [InconsistentScenarioError, Inconsistent scenario, test_backs_up]
  run: tox run -e unit
  output: |
    unit: commands[0]> poetry run coverage run -m pytest -v --tb native tests/unit
    tests/unit/test_backup.py::test_retries_on_connection_reset PASSED
    tests/unit/test_backup.py::test_backs_up[s3] FAILED
    tests/unit/test_backup.py::test_backs_up[azure] FAILED
    =================================== FAILURES ===================================
    ______________________________ test_backs_up[s3] _______________________________
    Traceback (most recent call last):
      File "<root>/tests/unit/test_backup.py", line 88, in test_backs_up
        ctx.run(ctx.on.action("create-backup"), state)
    scenario.errors.InconsistentScenarioError: Inconsistent scenario. The following errors were found: config option 'bucket' in state.config but not specified in config.yaml or charmcraft.yaml.
    ------------------------------ Captured log call -------------------------------
    WARNING  charm:backups.py:61 upload failed: 429 Too Many Requests, retrying
    =========================== short test summary info ============================
    FAILED tests/unit/test_backup.py::test_backs_up[s3] - scenario.errors.Inconsi...
    FAILED tests/unit/test_backup.py::test_backs_up[azure] - scenario.errors.Inco...
    ========================= 2 failed, 61 passed in 4.40s =========================
    unit: exit 1 (5.52 seconds) <root>> poetry run coverage run -m pytest -v --tb native tests/unit pid=2217
      unit: FAIL code 1 (14.08=setup[0.05]+cmd[8.51,5.52] seconds)
      evaluation failed :( (14.13 seconds)

- name: a test needs a program that is missing
  basis: quoted
  kinds: [TESTS, SET_UP]
  phrases: [certutil]
  run: tox run -e unit
  output: |
    unit: commands[0]> poetry run pytest tests/unit
    collected 112 items / 1 error
    ==================================== ERRORS ====================================
    __________________ ERROR collecting tests/unit/test_stores.py __________________
    tests/unit/test_stores.py:29: in <module>
        TOOL = subprocess.check_output("certutil", shell=True)
    /usr/lib/python3.12/subprocess.py:571: in run
        raise CalledProcessError(retcode, process.args,
    E   subprocess.CalledProcessError: Command 'certutil' returned non-zero exit status 127.
    ------------------------------- Captured stderr --------------------------------
    /bin/sh: 1: certutil: not found
    =========================== short test summary info ============================
    ERROR tests/unit/test_stores.py - subprocess.CalledProcessError: Command 'cer...
    !!!!!!!!!!!!!!!!!!!! Interrupted: 1 error during collection !!!!!!!!!!!!!!!!!!!!
      unit: FAIL code 2 (11.37=setup[0.04]+cmd[9.20,2.13] seconds)
      evaluation failed :( (11.42 seconds)
  exit: 2

- name: a conftest cannot import
  basis: reconstructed
  kinds: [TESTS, SET_UP]
  phrases: [opentelemetry]
  run: tox -e smoke
  output: |
    smoke: install_deps> python -I -m pip install pytest pytest-operator
    smoke: commands[0]> pytest -v --tb native tests/smoke
    ImportError while loading conftest '<root>/tests/conftest.py'.
    tests/conftest.py:9: in <module>
        from lantern import tracing
    src/lantern/tracing.py:14: in <module>
        import opentelemetry.trace
    E   ModuleNotFoundError: No module named 'opentelemetry'
    smoke: exit 4 (0.88 seconds) <root>> pytest -v --tb native tests/smoke pid=4410
      smoke: FAIL code 4 (19.70=setup[18.82]+cmd[0.88] seconds)
      evaluation failed :( (19.75 seconds)
  exit: 4

- name: pyright refuses a type
  basis: quoted
  kinds: [FINDINGS]
  phrases: [pyright, reportGeneralTypeIssues, gate.py]
  run: tox -vve static-lib
  output: |
    static-lib: 212 W install_deps> python -I -m pip install pyright ops [tox/tox_env/api.py:427]
    static-lib: 6120 W commands[0]> pyright lib/charms/gate_k8s [tox/tox_env/api.py:427]
    WARNING: there is a new pyright version available (v1.1.290 -> v1.1.301).
    <root>/lib/charms/gate_k8s/v1/gate.py
      <root>/lib/charms/gate_k8s/v1/gate.py:88:52 - error: Illegal type annotation: variable not allowed unless it is a type alias (reportGeneralTypeIssues)
    1 error, 0 warnings, 0 informations
    static-lib: 11874 C exit 1 (5.75 seconds) <root>> pyright lib/charms/gate_k8s pid=1877 [tox/execute/api.py:275]
      static-lib: FAIL code 1 (11.70=setup[5.95]+cmd[5.75] seconds)
      evaluation failed :( (11.77 seconds)

- name: ruff finds two faults
  basis: reconstructed
  kinds: [FINDINGS]
  phrases: [ruff, F401, D103]
  run: tox -e lint
  output: |
    lint: commands[0]> codespell <root>
    lint: commands[1]> ruff check src tests
    F401 [*] `socket` imported but unused
     --> src/charm.py:8:8
      |
    7 | import logging
    8 | import socket
      |        ^^^^^^
      |
    help: Remove unused import: `socket`

    D103 Missing docstring in public function
      --> src/retry.py:21:5
       |
    21 | def on_timeout(error: TimeoutError) -> None:
       |     ^^^^^^^^^^
    22 |     logger.warning("connection timed out, try again later")
       |

    Found 2 errors.
    [*] 1 fixable with the `--fix` option.
    lint: exit 1 (0.03 seconds) <root>> ruff check src tests pid=2051
      lint: FAIL code 1 (2.21=setup[1.84]+cmd[0.34,0.03] seconds)
      evaluation failed :( (2.26 seconds)

- name: a new flake8 breaks its wrapper
  basis: quoted
  kinds: [SET_UP, FINDINGS]
  phrases: [ConfigFileFinder, AttributeError]
  run: tox -e lint
  output: |
    lint installdeps: black, flake8, pyproject-flake8, isort
    lint run-test: commands[0] | pflake8 src tests
    Traceback (most recent call last):
      File "<root>/.tox/lint/bin/pflake8", line 5, in <module>
        from pflake8.__main__ import main
      File "<root>/.tox/lint/lib/python3.10/site-packages/pflake8/__init__.py", line 54, in <module>
        class ModifiedConfigFileFinder(flake8.options.config.ConfigFileFinder):
    AttributeError: module 'flake8.options.config' has no attribute 'ConfigFileFinder'
    ERROR: InvocationError for command <root>/.tox/lint/bin/pflake8 src tests (exited with code 1)
    ___________________________________ summary ____________________________________
    ERROR:   lint: commands failed

- name: a link in the docs is dead
  basis: quoted
  kinds: [FINDINGS]
  phrases: [broken, "404", open-a-tunnel]
  run: make -C docs linkcheck
  output: |
    Running Sphinx v8.1.3
    building [linkcheck]: targets for 14 source files that are out of date
    (   how-to/scale: line   12) ok        https://docs.example.com/scaling
    (tutorial/first-run: line    9) redirect  https://example.com/start - with Found to https://example.com/tutorial
    (tutorial/first-run: line   48) broken    https://example.com/docs/open-a-tunnel - 404 Client Error: Not Found for url: https://example.com/docs/open-a-tunnel
    ( how-to/restore: line   30) ok        https://docs.example.com/restore
    build finished with problems.
    make: *** [Makefile:88: linkcheck] Error 1
    make: Leaving directory '<root>/docs'
  exit: 2

- name: a quiet pack fails in an action
  basis: quoted
  kinds: [BUILD]
  phrases: [build script, "part 'charm'"]
  uses: canonical/charming-actions/upload-charm@2.7.0
  output: |
    [command]/usr/bin/sudo snap install charmcraft --classic --channel latest/stable
    charmcraft 4.0.1 from Canonical** installed
    [command]/usr/bin/sudo charmcraft pack --quiet --destructive-mode
    Failed to run the build script for part 'charm'.
    Recommended resolution: Check the build output and verify the project can work with the 'charm' plugin.
    For more information, check out: https://docs.example.com/charmcraft/plugins/
    Full execution log: '/root/.local/state/charmcraft/log/charmcraft-20260114-091522.104871.log'
    ##[error]The process '/usr/bin/sudo' failed with exit code 1
    ##[error]Error: The process '/usr/bin/sudo' failed with exit code 1
        at ExecState._setResult (/home/runner/work/_actions/canonical/charming-actions/2.7.0/dist/upload-charm/index.js:3950:25)
        at ChildProcess.emit (node:events:524:28)

- name: a build dependency has dropped the base's Python
  basis: quoted
  kinds: [BUILD]
  phrases: [setuptools-rust]
  run: charmcraftcache pack -v
  output: |
    Failed to run the build script for part 'charm-python'.
    Detailed information:
    :: + /usr/bin/python3.8 -m pip --python=/root/parts/charm-python/install/venv/bin/python3 install --no-deps --requirement=requirements.txt
    ::   error: subprocess-exited-with-error
    ::   × pip subprocess to install build dependencies did not run successfully.
    ::   │ exit code: 1
    ::   ╰─> [21 lines of output]
    ::         Installing build dependencies: finished with status 'error'
    ::         ╰─> [6 lines of output]
    ::             Collecting setuptools
    ::             ERROR: Ignored the following versions that require a different python version: 1.11.1 Requires-Python >=3.9
    ::             ERROR: Could not find a version that satisfies the requirement setuptools-rust>=1.11.1 (from versions: 1.9.0, 1.10.2)
    ::             ERROR: No matching distribution found for setuptools-rust>=1.11.1
    ::             [end of output]
    ::   note: This error originates from a subprocess, and is likely not a problem with pip.
    Failed to execute charmcraft in instance.
    Full execution log: '/home/runner/.local/state/charmcraft/log/charmcraft-20250527-140211.551902.log'

- name: charmcraft.yaml has a stray field
  basis: quoted
  kinds: [BUILD]
  phrases: [binary-wheels, charmcraft.yaml]
  run: |
    sudo snap install charmcraft --classic
    charmcraft pack
  output: |
    charmcraft 2.7.1 from Canonical** installed
    Bad charmcraft.yaml content:
    - extra field 'binary-wheels' not permitted in 'parts.charm' configuration
    Full execution log: '/home/runner/.local/state/charmcraft/log/charmcraft-20250310-071140.902211.log'

- name: the store's login has expired
  basis: quoted
  kinds: [SET_UP]
  phrases: ["401", unauthorized]
  run: charmcraft upload tiller_amd64.charm --release edge
  output: |
    Starting to push 'tiller_amd64.charm'
    Uploading... (--->)
    Uploading... (<---)
    Issue encountered while processing your request: [401] UNAUTHORIZED.
    Full execution log: '/home/runner/.local/state/charmcraft/log/charmcraft-20250606-170954.018236.log'

- name: tox refuses an outside command
  basis: quoted
  kinds: [SET_UP]
  phrases: [allowlist_externals, not allowed]
  run: tox -e render
  output: |
    render: install_deps> python -I -m pip install jinja2
    render: commands[0]> ./scripts/render.sh edge
    render: failed with ./scripts/render.sh (resolves to ./scripts/render.sh) is not allowed, use allowlist_externals to allow it
      render: FAIL code 1 (2.64 seconds)
      evaluation failed :( (2.70 seconds)

- name: a dependency needs a system library
  basis: quoted
  kinds: [SET_UP]
  phrases: [pg_config, psycopg2]
  run: tox -e unit
  output: |
    unit: install_deps> python -I -m pip install pytest -r <root>/requirements.txt
    Collecting psycopg2==2.9.9 (from -r <root>/requirements.txt (line 4))
      Downloading psycopg2-2.9.9.tar.gz (384 kB)
      Getting requirements to build wheel: finished with status 'error'
      error: subprocess-exited-with-error

      × Getting requirements to build wheel did not run successfully.
      │ exit code: 1
      ╰─> [21 lines of output]
          running egg_info

          Error: pg_config executable not found.

          [end of output]

      note: This error originates from a subprocess, and is likely not a problem with pip.
    error: subprocess-exited-with-error
    unit: exit 1 (4.90 seconds) <root>> python -I -m pip install pytest -r <root>/requirements.txt pid=1764
      unit: FAIL code 1 (5.31 seconds)
      evaluation failed :( (5.37 seconds)

- name: snapd is absent from a container
  basis: quoted
  kinds: [SET_UP]
  phrases: [snapd, cannot communicate]
  run: sudo snap install lxd
  output: |
    error: cannot communicate with server: Post "http://localhost/v2/snaps/lxd": dial unix /run/snapd.socket: connect: no such file or directory

- name: a snap is already refreshing
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: [auto-refresh, in progress]
  uses: charmed-kubernetes/actions-operator@main
  output: |
    ##[group]Install core snap
    [command]/usr/bin/sudo snap install core
    snap "core" is already installed, see 'snap help refresh'
    ##[endgroup]
    ##[group]Install LXD
    [command]/usr/bin/sudo snap refresh lxd --channel=latest/stable
    error: snap "lxd" has "auto-refresh" change in progress
    ##[error]The process '/usr/bin/sudo' failed with exit code 10

- name: an apt mirror is out of step
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: [Hash Sum mismatch, Failed to fetch, mirror]
  run: sudo apt-get update && sudo apt-get install -y libldap2-dev
  output: |
    Hit:1 http://apt.example.com/ubuntu noble InRelease
    Get:2 http://apt.example.com/ubuntu noble-updates InRelease [126 kB]
    Get:3 https://vendor.example.com/prod noble/main amd64 Packages [48.2 kB]
    Err:3 https://vendor.example.com/prod noble/main amd64 Packages
      Hash Sum mismatch
      Hashes of expected file:
       - Filesize:48211 [weak]
      Hashes of received file:
       - Filesize:48190 [weak]
    Reading package lists...
    E: Failed to fetch https://vendor.example.com/prod/dists/noble/main/binary-amd64/Packages.gz  Hash Sum mismatch
    E: Some index files failed to download. They have been ignored, or old ones used instead.
  exit: 100

- name: an action's download is rate limited
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: ["429", Too Many Requests, rate limit]
  output: |
    Download action repository 'canonical/setup-lxd@v0.1.3' (SHA:5d1c0b7e44a9f3026b8e71c9d0a2f6e3b4c58a17)
    ##[warning]Failed to download action 'https://api.example.com/repos/canonical/setup-lxd/tarball/5d1c0b7e'. Error: Response status code does not indicate success: 429 (Too Many Requests).
    ##[warning]Back off 14.306 seconds before retry.
    ##[warning]Failed to download action 'https://api.example.com/repos/canonical/setup-lxd/tarball/5d1c0b7e'. Error: Response status code does not indicate success: 429 (Too Many Requests).
    ##[warning]Back off 25.118 seconds before retry.
    ##[error]Response status code does not indicate success: 429 (Too Many Requests).

- name: the runner is lost
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: [runner]
  annotations:
    - "The self-hosted runner: large-arm64-0f3a lost communication with the server. Verify the machine is running and has a healthy network connection. Anything in your workflow that terminates the runner process, starves it for CPU/Memory, or blocks its network access can cause this error."

- name: the store drops a bundle's download
  basis: reconstructed
  kinds: [OUTAGE]
  transient: true
  phrases: [connection reset, cannot retrieve, network]
  run: tox -e func-smoke
  output: |
    func-smoke: commands[0]> functest-run-suite --keep-model --smoke
    2026-01-27 05:10:02 [INFO] Deploying bundle '<root>/tests/bundles/noble.yaml' on to 'zaza-2b90c41e77d0' model
    2026-01-27 05:10:04 [INFO] Executing changes:
    2026-01-27 05:10:04 [INFO] - upload charm ferry from charm-hub for base ubuntu@24.04/stable
    2026-01-27 05:10:39 [WARNING] ERROR cannot deploy bundle: cannot add charm "ferry": cannot retrieve charm: Get "https://hub.example.com/charms/download/ferry_88.charm": read tcp 192.0.2.14:50912->198.51.100.7:443: read: connection reset by peer
    Traceback (most recent call last):
      File "<root>/.tox/func-smoke/lib/python3.12/site-packages/zaza/charm_lifecycle/utils.py", line 540, in check_output_logging
        raise subprocess.CalledProcessError(popen.returncode, cmd)
    subprocess.CalledProcessError: Command '['juju', 'deploy', '-m', 'zaza-2b90c41e77d0', '<root>/tests/bundles/noble.yaml']' returned non-zero exit status 1.
      func-smoke: FAIL code 1 (104.51=setup[61.02]+cmd[43.49] seconds)
      evaluation failed :( (104.58 seconds)

- name: a gate job reports its needs
  basis: reconstructed
  kinds: [ANOTHER_JOB]
  phrases: [job, integration-tests]
  run: |
    [ 'success' = 'success' ] || (echo lint-and-unit-test failed && false)
    [ 'failure' = 'success' ] || (echo integration-tests failed && false)
  output: |
    integration-tests failed
