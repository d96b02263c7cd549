# Rewritten logs of failed jobs, model-labelled. `Case` in ../causes.py explains the fields.

- name: a unit stays blocked
  basis: quoted
  kinds: [DEPLOYMENT]
  phrases: [Could not read the glaze rules]
  run: tox -e integration
  output: |
    integration run-test-pre: PYTHONHASHSEED='77120453'
    integration run-test: commands[0] | pytest -v --tb native --log-cli-level=INFO -s <root>/tests/integration
    tests/integration/test_kiln.py::test_fires_up
    INFO     pytest_operator.plugin:plugin.py:222 Adding model ci-7d1:test-kiln-x8wa
    WARNING  juju.client.connection:connection.py:729 unknown facade CAASModelConfigManager
    INFO     juju.model:model.py:2627 Waiting for model:
      kiln/0 [allocating] waiting: installing agent
    INFO     juju.model:model.py:2627 Waiting for model:
      kiln/0 [idle] blocked: Could not read the glaze rules
    FAILED
    ------------------------------ live log teardown -------------------------------
    INFO     pytest_operator.plugin:plugin.py:280 Juju error logs:

    controller-0: 08:14:51 ERROR juju.worker.caasapplicationprovisioner.runner exited "kiln": Operation cannot be fulfilled on pods "kiln-0": the object has been modified; please apply your changes to the latest version and try again
    =================================== FAILURES ===================================
    ________________________________ test_fires_up _________________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_kiln.py", line 33, in test_fires_up
        await ops_test.model.wait_for_idle(apps=[APP], status="active")
      File "<site>/juju/model.py", line 2625, in wait_for_idle
        raise jasyncio.TimeoutError("Timed out waiting for model:\n" + busy)
    asyncio.exceptions.TimeoutError: Timed out waiting for model:
    kiln/0 [idle] blocked: Could not read the glaze rules
    =========================== short test summary info ============================
    FAILED tests/integration/test_kiln.py::test_fires_up - asyncio.exceptions.Tim...
    ======================== 1 failed in 688.10s (0:11:28) =========================
    ERROR: InvocationError for command <root>/.tox/integration/bin/pytest -v --tb native --log-cli-level=INFO -s tests/integration (exited with code 1)
    ___________________________________ summary ____________________________________
    ERROR:   integration: commands failed

- name: a subordinate's install hook fails
  basis: quoted
  kinds: [DEPLOYMENT]
  phrases: ['"install"', install hook, "hook failed: install"]
  run: tox -e integration -- -k subordinate
  output: |
    integration: commands[0]> pytest --tb native -v tests/integration -k subordinate
    tests/integration/test_clock.py::test_subordinate_follows_host
    INFO     juju.model:model.py:3254 Waiting for model:
      host/0 [idle] active:
      clock/0 [executing] maintenance: installing charm software
    FAILED
    INFO     pytest_operator.plugin:plugin.py:951 Model status:

    Unit        Workload  Agent  Machine  Public address  Ports  Message
    host/0*     active    idle   0        192.0.2.41
      clock/0*  error     idle            192.0.2.41             hook failed: "install"

    Machine  State    Address     Inst id        Base          AZ  Message
    0        started  192.0.2.41  juju-51c0de-0  ubuntu@24.04      Running
    =================================== FAILURES ===================================
    ________________________ test_subordinate_follows_host _________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_clock.py", line 27, in test_subordinate_follows_host
        await model.wait_for_idle(status="active")
      File "<site>/juju/model.py", line 3101, in _raise_for_status
        raise error_type(
    juju.errors.JujuUnitError: Unit in error: clock/0
    =========================== short test summary info ============================
    FAILED tests/integration/test_clock.py::test_subordinate_follows_host - juju.errors.JujuUnitError: Unit in error: clock/0
    ================= 1 failed, 6 deselected in 274.02s (0:04:34) ==================
    integration: exit 1 (275.31 seconds) <root>> pytest --tb native -v tests/integration -k subordinate pid=5120
      integration: FAIL code 1 (290.44=setup[15.13]+cmd[275.31] seconds)
      evaluation failed :( (290.52 seconds)

- name: an image cannot be pulled
  basis: quoted
  kinds: [DEPLOYMENT, OUTAGE]
  transient: unclear
  phrases: [pull]
  run: sg snap_microk8s -c "tox -e bundle-integration -- --model mill"
  output: |
    tests/integration/test_bundle.py::test_everything_is_active
    INFO     juju.model:model.py:2759 Waiting for model:
      hopper/0 [allocating] waiting: installing agent
      sieve/0 [idle] waiting: Waiting for object storage
    FAILED
    =================================== FAILURES ===================================
    __________________________ test_everything_is_active ___________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_bundle.py", line 71, in test_everything_is_active
        await ops_test.model.wait_for_idle(status="active", timeout=1800)
      File "<site>/juju/model.py", line 2652, in _raise_for_status
        raise error_type("{}{} in {}: {}".format(
    juju.errors.JujuUnitError: Unit in error: hopper/0
    ---------------------------- Captured log teardown -----------------------------
    INFO     pytest_operator.plugin:plugin.py:768 Model status:

    Unit       Workload  Agent  Address     Ports     Message
    hopper/0*  error     idle   192.0.2.19  9000/TCP  unknown container reason "ImagePullBackOff": Back-off pulling image "images.example.com/charm/k2v9q/oci-image@sha256:7be1...
    sieve/0*   waiting   idle   192.0.2.23            Waiting for object storage

    application-hopper: 11:40:02 WARNING juju.worker.proxyupdater unable to set snap core settings [proxy.http= proxy.https= proxy.store=]: exec: "snap": executable file not found in $PATH, output: ""
    =========================== short test summary info ============================
    FAILED tests/integration/test_bundle.py::test_everything_is_active - juju.errors.JujuUnitError: Unit in error: hopper/0
    ======================== 1 failed in 512.66s (0:08:32) =========================
      bundle-integration: FAIL code 1 (540.03=setup[25.80]+cmd[514.23] seconds)
      evaluation failed :( (540.11 seconds)

- name: an action outlasts its wait
  basis: reconstructed
  kinds: [DEPLOYMENT, TESTS]
  transient: unclear
  phrases: [timed out waiting, run-audit, task 12]
  run: tox -e integration
  output: |
    tests/integration/test_audit.py::test_deploy PASSED
    tests/integration/test_audit.py::test_audit_is_clean
    INFO     jubilant:_juju.py:402 cli: juju run --model jubilant-90be11aa --format json auditor/0 run-audit
    FAILED
    =================================== FAILURES ===================================
    _____________________________ test_audit_is_clean ______________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_audit.py", line 31, in test_audit_is_clean
        task = juju.run("auditor/0", "run-audit")
      File "<site>/jubilant/_juju.py", line 801, in run
        raise TimeoutError(msg) from None
    TimeoutError: timed out waiting for action, stderr:
    Running operation 11 with 1 task
      - task 12 on unit-auditor-0

    Waiting for task 12...
    ERROR timed out waiting for results from: unit auditor/0
    =========================== short test summary info ============================
    FAILED tests/integration/test_audit.py::test_audit_is_clean - TimeoutError: timed out waiting for action, stderr:
    =================== 1 failed, 1 passed in 420.33s (0:07:00) ====================
      integration: FAIL code 1 (425.12=setup[3.70]+cmd[421.42] seconds)
      evaluation failed :( (425.20 seconds)

- name: a dependency does not support the series
  basis: quoted
  kinds: [DEPLOYMENT, TESTS]
  phrases: [not supported, series jammy]
  run: tox -e integration -- --keep-models
  output: |
    tests/integration/test_forum.py::test_is_active ERROR
    tests/integration/test_forum.py::test_has_a_front_page ERROR
    ==================================== ERRORS ====================================
    _______________________ ERROR at setup of test_is_active _______________________
    Traceback (most recent call last):
      File "<root>/tests/integration/conftest.py", line 66, in app
        await ops_test.model.deploy("cellar-k8s", series="jammy", channel="latest/stable")
      File "<site>/juju/model.py", line 1744, in deploy
        raise JujuError(message)
    juju.errors.JujuError: Series jammy not supported for ch:cellar-k8s. Only ['focal']
    ---------------------------- Captured log teardown -----------------------------
    INFO     pytest_operator.plugin:plugin.py:756 Model status:

    Model "admin/test-forum-1kq2" is empty.
    =========================== short test summary info ============================
    ERROR tests/integration/test_forum.py::test_is_active - juju.errors.JujuError...
    ERROR tests/integration/test_forum.py::test_has_a_front_page - juju.errors.Ju...
    ============================== 2 errors in 21.07s ==============================
      integration: FAIL code 1 (49.31=setup[26.60]+cmd[22.71] seconds)
      evaluation failed :( (49.40 seconds)

- name: a unit in error under zaza
  basis: reconstructed
  kinds: [DEPLOYMENT]
  phrases: [weir/2]
  run: tox -e func-target -- jammy-ha
  output: |
    func-target: commands[0]> functest-run-suite --keep-model --bundle jammy-ha
    2026-02-11 03:12:40 [INFO] Deploy of bundle completed.
    2026-02-11 03:12:41 [INFO] Waiting for environment to settle
    2026-02-11 03:12:41 [INFO] Timeout for deployment to settle set to: 3600
    2026-02-11 03:12:41 [WARNING] unknown facade EnvironUpgrader
    2026-02-11 03:12:41 [WARNING] unexpected facade EnvironUpgrader found, unable to decipher version to use
    2026-02-11 03:29:55 [INFO] Application keyring is ready.
    2026-02-11 03:31:02 [ERROR] Juju log for weir/2
    Traceback (most recent call last):
      File "<root>/.tox/func-target/bin/functest-run-suite", line 8, in <module>
        sys.exit(main())
      File "<root>/.tox/func-target/lib/python3.10/site-packages/zaza/model.py", line 1210, in check_model_for_hard_errors
        raise UnitError(errored_units)
    zaza.model.UnitError: Units weir/2 in error state
    func-target: exit 1 (1188.20 seconds) <root>> functest-run-suite --keep-model --bundle jammy-ha pid=3302
      func-target: FAIL code 1 (1260.75=setup[72.55]+cmd[1188.20] seconds)
      evaluation failed :( (1260.83 seconds)

- name: an integration test meets a missing key
  basis: quoted
  kinds: [TESTS]
  transient: unclear
  phrases: [KeyError, test_lists_its_ring]
  run: tox -e integration
  output: |
    tests/integration/test_ring.py::test_deploy PASSED
    tests/integration/test_ring.py::test_lists_its_ring
    INFO     jubilant.wait:_juju.py:1121 wait: status changed:
    - .apps['ring'].units['ring/1'].workload_status.current = 'waiting'
    - .apps['ring'].units['ring/1'].workload_status.message = 'installing agent'
    + .apps['ring'].units['ring/1'].workload_status.current = 'active'
    FAILED
    =================================== FAILURES ===================================
    _____________________________ test_lists_its_ring ______________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_ring.py", line 47, in test_lists_its_ring
        assert len(members['replicas']) == 2
                   ~~~~~~~^^^^^^^^^^^^
    KeyError: 'replicas'
    --------------------------- Captured stdout teardown ---------------------------
    unit-ring-1: 16:02:10 ERROR juju.worker.dependency "api-caller" manifold worker returned unexpected error: [4c1f0e] "unit-ring-1" cannot open api: dial tcp 192.0.2.9:17070: connect: connection refused
    unit-ring-1: 16:02:14 INFO juju.worker.uniter unit "ring/1" started
    =========================== short test summary info ============================
    FAILED tests/integration/test_ring.py::test_lists_its_ring - KeyError: 'replicas'
    =================== 1 failed, 1 passed in 188.73s (0:03:08) ====================
      integration: FAIL code 1 (193.00=setup[3.25]+cmd[189.75] seconds)
      evaluation failed :( (193.05 seconds)

- name: a workload answers a test with 503
  basis: reconstructed
  kinds: [TESTS]
  phrases: ["503", test_is_reached_through_ingress]
  run: tox -e integration
  output: |
    INFO     juju.model:model.py:2957 Waiting for model:
      porch/0 [idle] blocked: Needs a database
    INFO     juju.model:model.py:2957 Waiting for model:
      porch/0 [idle] active:
    PASSED
    tests/integration/test_porch.py::test_is_reached_through_ingress FAILED
    =================================== FAILURES ===================================
    _______________________ test_is_reached_through_ingress ________________________

        async def test_is_reached_through_ingress(address):
            response = requests.get(f"http://{address}/", headers={"Host": "porch.example.com"})
    >       assert response.status_code == 200, response.reason
    E       AssertionError: Service Unavailable
    E       assert 503 == 200
    E        +  where 503 = <Response [503]>.status_code

    tests/integration/test_porch.py:62: AssertionError
    =========================== short test summary info ============================
    FAILED tests/integration/test_porch.py::test_is_reached_through_ingress - AssertionError: Service Unavailable
    =================== 1 failed, 3 passed in 702.19s (0:11:42) ====================
      integration: FAIL code 1 (730.48=setup[26.90]+cmd[703.58] seconds)
      evaluation failed :( (730.55 seconds)

- name: a new pytest breaks a plug-in
  basis: quoted
  kinds: [TESTS, SET_UP]
  phrases: [funcargs]
  run: tox -e unit
  output: |
    unit: commands[0]> coverage run --source=src -m pytest -vv --tb native tests/unit
    ============================= test session starts ==============================
    platform linux -- Python 3.10.14, pytest-8.3.4, pluggy-1.5.0
    plugins: lazy-fixture-0.6.3, mock-3.14.0
    collecting ... collected 0 items / 1 error
    ==================================== ERRORS ====================================
    __________________ ERROR collecting tests/unit/test_trough.py __________________
    Traceback (most recent call last):
      File "<root>/.tox/unit/lib/python3.10/site-packages/pytest_lazyfixture.py", line 105, in normalize_call
        valtype_keys = set(getattr(callspec, valtype).keys()) - used_keys
    AttributeError: 'CallSpec2' object has no attribute 'funcargs'
    =========================== short test summary info ============================
    ERROR tests/unit/test_trough.py - AttributeError: 'CallSpec2' object has no a...
    !!!!!!!!!!!!!!!!!!!! Interrupted: 1 error during collection !!!!!!!!!!!!!!!!!!!!
    =============================== 1 error in 0.71s ===============================
    unit: exit 2 (1.49 seconds) <root>> coverage run --source=src -m pytest -vv --tb native tests/unit pid=1930
      unit: FAIL code 2 (12.80=setup[11.31]+cmd[1.49] seconds)
      evaluation failed :( (12.86 seconds)
  exit: 2

- name: codespell finds a typo
  basis: quoted
  kinds: [FINDINGS]
  phrases: [codespell, recieving]
  run: |
    ruff check src tests
    codespell docs src --ignore-words .wordlist.txt
  output: |
    All checks passed!
    docs/how-to/rotate-keys.md:41: recieving ==> receiving
  exit: 65

- name: a linked site is slow
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: [timed out, timeout, hub.example.com]
  run: make linkcheck
  output: |
    Running Sphinx v7.3.7
    building [linkcheck]: targets for 52 source files that are out of date
    (  explanation/keys: line   17) ok        https://example.com/keys
    (reference/signers: line   61) broken    https://hub.example.com/signer - HTTPSConnectionPool(host='hub.example.com', port=443): Read timed out. (read timeout=30)
    (  reference/queues: line    4) ok        https://docs.example.com/queues
    build finished with problems.
    make: *** [Makefile:64: linkcheck] Error 1
  exit: 2

- name: Rust is too old for a dependency
  basis: reconstructed
  kinds: [BUILD]
  phrases: [edition2024, maturin, cargo]
  run: charmcraft pack -v
  output: |
    Launching managed ubuntu 24.04 instance...
    Building charm-poetry
    Failed to run the build script for part 'charm-poetry'.
    Detailed information:
    :: + /usr/bin/python3.12 -m pip --python=/root/parts/charm-poetry/install/venv/bin/python3 install --no-deps --no-binary=:all: --requirement=/root/parts/charm-poetry/build/requirements.txt
    ::   error: subprocess-exited-with-error
    ::
    ::   × pip subprocess to install build dependencies did not run successfully.
    ::   │ exit code: 1
    ::   ╰─> [64 lines of output]
    ::       Collecting maturin<2,>=1.9
    ::             running build_rust
    ::             error: failed to parse manifest at `/tmp/pip-install-q1x7/maturin/Cargo.toml`
    ::             Caused by:
    ::               feature `edition2024` is required
    ::         ERROR: Failed building wheel for maturin
    ::       [end of output]
    ::
    ::   note: This error originates from a subprocess, and is likely not a problem with pip.
    Recommended resolution: Check the build output and verify the project can work with the 'poetry' plugin.
    Failed to run charmcraft in instance
    Full execution log: '/home/runner/.local/state/charmcraft/log/charmcraft-20260108-101500.220913.log'

- name: a pack inside a test has no Rust
  basis: quoted
  kinds: [BUILD]
  phrases: [Rust compiler]
  run: tox -e integration
  output: |
    tests/integration/test_silo.py::test_build_and_deploy
    INFO     pytest_operator.plugin:plugin.py:575 Building charm silo
    FAILED
    =================================== FAILURES ===================================
    ____________________________ test_build_and_deploy _____________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_silo.py", line 22, in test_build_and_deploy
        charm = await ops_test.build_charm(".")
      File "<site>/pytest_operator/plugin.py", line 1024, in build_charm
        raise RuntimeError(
    RuntimeError: Failed to build charm .:
    ::    :: Collecting rpds-py==0.19.0 (from jsonschema)
    ::    ::   Installing build dependencies: finished with status 'error'
    ::    ::   error: subprocess-exited-with-error
    ::    ::   × pip subprocess to install build dependencies did not run successfully.
    ::    ::             running build_rust
    ::    ::             error: can't find Rust compiler
    ::    ::       [end of output]
    :: RuntimeError: Subprocess command ['/root/parts/charm/build/staging-venv/bin/pip', 'install', '--no-binary=:all:', '--requirement=requirements.txt'] execution failed with retcode 1
    Parts processing error: Failed to run the build script for part 'charm'.
    Failed to build charm for bases index '0'.
    =========================== short test summary info ============================
    FAILED tests/integration/test_silo.py::test_build_and_deploy - RuntimeError: Failed to build charm .:
    ======================== 1 failed in 240.51s (0:04:00) =========================
      integration: FAIL code 1 (268.90=setup[26.72]+cmd[242.18] seconds)
      evaluation failed :( (268.97 seconds)

- name: a part's source does not exist
  basis: quoted
  kinds: [BUILD]
  phrases: [pull source, vendor/dials]
  run: charmcraft pack --verbose
  output: |
    Starting charmcraft version 2.5.5
    Packing the charm.
    Launching environment to pack for base name='ubuntu' channel='22.04' architectures=['amd64'] (may take a while the first time but it's reusable)
    :: Building charm in '/root'
    :: Running step PULL for part 'dials'
    :: Parts processing error: Failed to pull source: unable to determine source type of 'vendor/dials'.
    Failed to build charm for bases index '0'.
    Full execution log: '/home/runner/.local/state/charmcraft/log/charmcraft-20250402-115802.310440.log'

- name: the build instance has no network
  basis: quoted
  kinds: [BUILD, SET_UP, OUTAGE]
  transient: unclear
  phrases: [network]
  run: sudo charmcraft pack
  output: |
    Starting charmcraft, version 3.5.1
    Logging execution to '/root/.local/state/charmcraft/log/charmcraft-20250811-061207.771520.log'
    Launching managed ubuntu 22.04 instance...
    Creating new instance from remote
    Creating new base instance from remote
    craft-providers error: A network related operation failed in a context of no network access.
    Verify that the environment has internet connectivity; see https://docs.example.com/craft-providers/ for further reference.
    Full execution log: '/root/.local/state/charmcraft/log/charmcraft-20250811-061207.771520.log'

- name: a library is not in the store
  basis: quoted
  kinds: [SET_UP, BUILD, FINDINGS]
  phrases: [not found in Charmhub]
  uses: canonical/charming-actions/check-libraries@2.6.3
  output: |
    [command]/usr/bin/sudo snap install charmcraft --classic --channel latest/stable
    charmcraft 3.4.2 from Canonical** installed
    [command]/snap/bin/charmcraft fetch-lib
    Library charms.beacon_k8s.v0.beacon was already up to date in version 0.9.
    Library None not found in Charmhub.
    Full execution log: '/home/runner/.local/state/charmcraft/log/charmcraft-20250219-083301.470015.log'
    ##[error]The process '/snap/bin/charmcraft' failed with exit code 1

- name: the token may not label a pull request
  basis: quoted
  kinds: [SET_UP]
  phrases: [not accessible, permission]
  uses: canonical/charming-actions/check-libraries@2.2.5
  output: |
    [command]/usr/bin/sudo snap install charmcraft --classic --channel latest/stable
    2026-04-02T06:11:40Z INFO Waiting for automatic snapd restart...
    charmcraft 4.0.1 from Canonical** installed
    [command]/snap/bin/charmcraft fetch-lib
    WARNING: Cannot get a keyring. Every store interaction that requires authentication will require you to log in again.
    Library charms.beacon_k8s.v1.beacon updated to version 1.7.
    ##[error]Resource not accessible by integration
    ##[error]HttpError: Resource not accessible by integration
        at /home/runner/work/_actions/canonical/charming-actions/2.2.5/dist/check-libraries/index.js:8603:21
        at process.processTicksAndRejections (node:internal/process/task_queues:95:5)

- name: a step that frees disk space fails
  basis: quoted
  kinds: [SET_UP]
  phrases: [fallocate, invalid length]
  run: |
    echo "Creating LVM Volume."
    sudo fallocate -l "${ROOT_LVM_SIZE_BYTES}" /pv.img
  output: |
    Filesystem      Size  Used Avail Use% Mounted on
    /dev/root        73G   55G   18G  76% /
    Unmounting and removing swap file.
    Creating LVM Volume.
      Creating LVM PV on root fs.
    fallocate: invalid length value specified

- name: the runner's disk is full
  basis: quoted
  kinds: [SET_UP]
  phrases: [space, disk]
  annotations:
    - |
      System.IO.IOException: No space left on device : '/home/runner/runners/2.322.0/_diag/Worker_20250304-111907-utc.log'
         at System.IO.RandomAccess.WriteAtOffset(SafeFileHandle handle, ReadOnlySpan`1 buffer, Int64 fileOffset)
         at System.Diagnostics.TextWriterTraceListener.Flush()

- name: the disk fills during a build
  basis: quoted
  kinds: [SET_UP, BUILD]
  phrases: [no space, disk]
  run: rockcraft pack --verbose
  output: |
    Launching managed ubuntu 24.04 instance...
    Building exporter
    :: + go install -p 4 ./...
    :: compile: writing output: write $WORK/b812/_pkg_.a: no space left on device
    :: example.com/exporter/internal/scrape: mkdir /tmp/go-build90417733/b820/: no space left on device
    :: example.com/exporter/internal/store: mkdir /tmp/go-build90417733/b821/: no space left on device
    Failed to run the build script for part 'exporter'.
    Recommended resolution: Check the build output and verify the project can work with the 'go' plugin.
    Failed to execute rockcraft in instance.
    Full execution log: '/home/runner/.local/state/rockcraft/log/rockcraft-20250901-102233.640118.log'

- name: uv finds no solution
  basis: reconstructed
  kinds: [SET_UP]
  phrases: [no solution, unsatisfiable, ops==3.1.0]
  run: tox -e unit
  output: |
    unit: venv> /home/runner/.local/bin/uv venv -p cpython3.12 --allow-existing <root>/.tox/unit
    unit: install_deps> /home/runner/.local/bin/uv pip install pytest ops-scenario==7.0.5 -r requirements.txt
      × No solution found when resolving dependencies:
      ╰─▶ Because ops-scenario==7.0.5 depends on ops>=2.15,<3.dev0 and you require
          ops==3.1.0, we can conclude that your requirements and
          ops-scenario==7.0.5 are incompatible.
          And because you require ops-scenario==7.0.5, we can conclude that your
          requirements are unsatisfiable.
    unit: exit 1 (0.21 seconds) <root>> /home/runner/.local/bin/uv pip install pytest ops-scenario==7.0.5 -r requirements.txt pid=2090
      unit: FAIL code 1 (0.33 seconds)
      evaluation failed :( (0.38 seconds)

- name: the controller's volume is never made
  basis: quoted
  kinds: [SET_UP, DEPLOYMENT, OUTAGE]
  transient: unclear
  phrases: [bootstrap, controller pod, pvc]
  run: juju bootstrap microk8s ci
  output: |
    Creating Juju controller "ci" on microk8s/localhost
    Bootstrap to Kubernetes cluster identified as microk8s/localhost
    Creating k8s resources for controller "controller-ci"
    ERROR failed to bootstrap model: creating controller stack: creating statefulset for controller: timed out waiting for controller pod: unschedulable: pvc storage-controller-0 pending due to ExternalProvisioning - waiting for a volume to be created, either by external provisioner "microk8s.io/hostpath" or manually created by system administrator
    WARNING destroy k8s model timeout

- name: a new controller does not answer in time
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: [contact api server, bootstrap, controller]
  run: sudo concierge prepare -p k8s
  output: |
    time=2026-05-04T09:01:12.330Z level=INFO msg="Preset selected" preset=k8s
    time=2026-05-04T09:01:49.018Z level=INFO msg="Installed snap" snap=juju
    time=2026-05-04T09:04:30.761Z level=INFO msg="Prepared provider" provider=k8s
    Command: sudo -u runner /snap/bin/juju bootstrap k8s concierge-k8s --verbose
    Output:
    Creating Juju controller "concierge-k8s" on k8s
    Starting controller pod
    Bootstrap agent now started
    Contacting Juju controller at 192.0.2.150 to verify accessibility...
    ERROR unable to contact api server after 60 attempts: dial tcp 127.0.0.1:41877: connect: connection refused
    time=2026-05-04T09:25:02.904Z level=ERROR msg="concierge failed" error="failed to prepare Juju: failed to bootstrap Juju controller: exit status 1"

- name: the snap store answers 503
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: ["503", store]
  run: |
    sudo snap install juju --channel 3/stable
    sudo snap install microk8s --channel 1.31-strict/stable
  output: |
    juju (3/stable) 3.6.4 from Canonical** installed
    error: cannot install "microk8s": cannot get nonce from store: store server
           returned status 503

- name: a snap's own hook times out
  basis: reconstructed
  kinds: [OUTAGE]
  transient: true
  phrases: [configure hook, maximum runtime, snap]
  uses: charmed-kubernetes/actions-operator@main
  output: |
    ##[group]Install tools
    [command]/usr/bin/sudo snap install jq
    jq 1.5+dfsg-1 from Canonical** installed
    [command]/usr/bin/sudo snap install charmcraft --classic --channel 3.x/stable
    error: cannot perform the following tasks:
    - Run configure hook of "charmcraft" snap if present (run hook "configure": <exceeded maximum runtime of 5m0s>)
    ##[error]The process '/usr/bin/sudo' failed with exit code 1

- name: the store answers 500 during a build
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: ["500", store]
  run: charmcraft pack --verbose
  output: |
    Launching managed ubuntu 24.04 instance...
    Initialising lifecycle
    Installing build-snaps
    The http error when checking the store for astral-uv is 500 (retries left 5)
    The http error when checking the store for astral-uv is 500 (retries left 4)
    The http error when checking the store for astral-uv is 500 (retries left 3)
    The http error when checking the store for astral-uv is 500 (retries left 2)
    The http error when checking the store for astral-uv is 500 (retries left 1)
    Error installing snap 'astral-uv' from channel 'latest/stable'.
    Failed to execute charmcraft in instance.
    Full execution log: '/home/runner/.local/state/charmcraft/log/charmcraft-20250722-190410.338710.log'

- name: the forge's API is rate limited
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: [rate limit]
  uses: terraform-linters/setup-tflint@v4
  output: |
    ##[error]API rate limit exceeded for 203.0.113.80. (But here's the good news: Authenticated requests get a higher rate limit. Check out the documentation for more details.)

- name: the controller drops during a wait
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: [connect, controller]
  run: tox -e func
  output: |
    func: commands[0]> functest-run-suite --keep-model
    2026-03-08 22:41:03 [INFO] Waiting for application states to reach targeted states.
    2026-03-08 22:58:17 [WARNING] RPC: Connection closed, reconnecting
    2026-03-08 22:58:17 [WARNING] Receiver: Connection closed, reconnecting
    2026-03-08 22:58:27 [ERROR] Task exception was never retrieved
    future: <Task finished coro=<Connection.reconnect() done, defined at <root>/.tox/func/lib/python3.10/site-packages/juju/client/connection.py:563> exception=OSError(113, "Connect call failed ('192.0.2.25', 17070)")>
    Traceback (most recent call last):
      File "<root>/.tox/func/lib/python3.10/site-packages/juju/client/connection.py", line 571, in reconnect
        await self._connect_with_login([(self.endpoint, self.cacert)])
    OSError: [Errno 113] Connect call failed ('192.0.2.25', 17070)
    func: exit 1 (1411.62 seconds) <root>> functest-run-suite --keep-model pid=2978
      func: FAIL code 1 (1470.09=setup[58.47]+cmd[1411.62] seconds)
      evaluation failed :( (1470.16 seconds)

- name: no endpoint of the controller answers
  basis: quoted
  kinds: [OUTAGE]
  transient: true
  phrases: [connect, controller]
  run: tox -e integration
  output: |
    tests/integration/test_scale.py::test_deploy PASSED
    tests/integration/test_scale.py::test_grows_to_three
    INFO     juju.model:model.py:2957 Waiting for model:
      raft/2 [allocating] waiting: waiting for machine
    WARNING  juju.client.connection:connection.py:227 Receiver: Connection closed, reconnecting
    FAILED
    =================================== FAILURES ===================================
    _____________________________ test_grows_to_three ______________________________
    Traceback (most recent call last):
      File "<root>/tests/integration/test_scale.py", line 39, in test_grows_to_three
        await ops_test.model.wait_for_idle(apps=["raft"], wait_for_exact_units=3)
      File "<site>/juju/client/connection.py", line 478, in _connect
        raise errors.JujuConnectionError(
    juju.errors.JujuConnectionError: Unable to connect to any endpoint: 192.0.2.241:17070
    =========================== short test summary info ============================
    FAILED tests/integration/test_scale.py::test_grows_to_three - juju.errors.Juj...
    =================== 1 failed, 1 passed in 845.12s (0:14:05) ====================
      integration: FAIL code 1 (871.40=setup[24.77]+cmd[846.63] seconds)
      evaluation failed :( (871.47 seconds)

- name: a job hangs until its limit
  basis: reconstructed
  kinds: [TIME_LIMIT]
  transient: unclear
  phrases: [maximum execution time, time limit, "360"]
  run: tox -e smoke
  output: |
    tests/smoke/test_smoke.py::test_starts[noble]
    INFO     juju.model:model.py:2957 Waiting for model:
      wick/0 [allocating] waiting: waiting for machine
    INFO     juju.model:model.py:2957 Waiting for model:
      wick/0 [allocating] waiting: waiting for machine
    ##[error]The operation was canceled.
  exit: null
  annotations:
    - The job running on runner GitHub Actions 14 has exceeded the maximum execution time of 360 minutes.

- name: a step reaches its own limit
  basis: reconstructed
  kinds: [TIME_LIMIT]
  transient: unclear
  phrases: [timed out, time limit, 45 minutes]
  run: charmcraft pack --verbose
  output: |
    Starting charmcraft, version 3.2.2
    Launching managed ubuntu 22.04 instance...
    Creating new instance from remote
    ##[error]The action 'Pack' has timed out after 45 minutes.
  exit: null

- name: a gate action reports its needs
  basis: reconstructed
  kinds: [ANOTHER_JOB]
  phrases: [job, unit]
  uses: re-actors/alls-green@release/v1
  output: |
    # ❌ Some of the required to succeed jobs failed 😢😢😢

    📝 Job statuses:
    📝 lint → ✓ success [required to succeed]
    📝 unit → ❌ failure [required to succeed]
    📝 pack → ⬜ skipped [required to succeed]
    ##[error]Process completed with exit code 1.
