name: Parrot
description: Run a Juju charm's checks, and open one verified fix PR if they fail.

inputs:
  collection:
    description: lint, static, unit or itest. The mode heal needs it.
    default: ""
  charm-path:
    description: >-
      The charm's folder, by default the repository's root. For fix and publish, any number of
      them, one a line; by default the charms that have changed.
    default: ""
  all:
    description: For fix, every charm of the repository.
    default: "false"
  env:
    description: The tox env or the configured check, where its name is not the collection's.
    default: ""
  command:
    description: The check as a shell line, such as just lint, in place of a tox env.
    default: ""
  suite:
    description: For itest, a test file under tests/integration.
    default: ""
  pytest-args:
    description: For itest, more arguments for pytest, quoted as in a shell. Nothing in them is expanded.
    default: ""
  mode:
    description: >-
      heal runs one check. fix runs every quick check of the changed charms. publish delivers the
      output-dir of earlier patch runs. tidy withdraws a branch's fixes once all its checks pass,
      or its PR is closed. explain comments on each failed job of the run behind a workflow_run
      event and reruns those that were only unlucky, or tidies up after the jobs that passed.
      locate finds what that run tested.
    default: heal
  deliver:
    description: pr, suggest, patch or local.
    default: pr
  dry-run:
    description: The same as deliver patch.
    default: "false"
  output-dir:
    description: For the report, the patch and the logs. By default outside the workspace.
    default: ""
  failed-log:
    description: The check has already run, and printed this file.
    default: ""
  extra-index:
    description: More source that an LLM may read, one folder a line.
    default: ""
  fail-on-flaky:
    description: Fail if only a retry passes.
    default: "false"
  keep-green:
    description: >-
      Under workflow_run, fail only if parrot cannot do its own work. Your CI's run stays red, and
      this one would show as a failure of the default branch.
    default: "false"
  destroy-model:
    description: For itest, destroy parrot's Juju model at the end.
    default: "false"
  artifact-name:
    description: The name under which the output folder is uploaded. By default from the charm and the check.
    default: ""
  sign-commits:
    description: Sign the commits of the fix PR.
    default: "false"
  sign-off:
    description: Give them a Signed-off-by line.
    default: "false"
  token:
    description: >-
      For the forge. Give one that can write only to explain, publish and tidy, which run none of the
      charm's code. Copilot never gets it, and uses the job's own.
    default: ${{ github.token }}

outputs:
  outcome:
    description: passed, flaky, healed, partial or unhealed.
    value: ${{ steps.parrot.outputs.outcome || steps.first.outputs.outcome }}
  pr-url:
    description: The fix PR, if there is one.
    value: ${{ steps.parrot.outputs.pr-url }}
  ref:
    description: For locate and explain, what to check out. explain leaves it empty if there is nothing to heal.
    value: ${{ steps.parrot.outputs.ref || steps.first.outputs.ref }}

runs:
  using: composite
  steps:
    # Each step ends in `exec`, because a runner signals only a step's first process.
    - id: first
      name: Run the check
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
        PARROT_FORGE_TOKEN: ${{ inputs.token }}
        PARROT_INPUT_ALL: ${{ inputs.all }}
        PARROT_INPUT_ARTIFACT_NAME: ${{ inputs.artifact-name }}
        PARROT_INPUT_CHARM_PATH: ${{ inputs.charm-path }}
        PARROT_INPUT_COLLECTION: ${{ inputs.collection }}
        PARROT_INPUT_COMMAND: ${{ inputs.command }}
        PARROT_INPUT_DELIVER: ${{ inputs.deliver }}
        PARROT_INPUT_DESTROY_MODEL: ${{ inputs.destroy-model }}
        PARROT_INPUT_DRY_RUN: ${{ inputs.dry-run }}
        PARROT_INPUT_ENV: ${{ inputs.env }}
        PARROT_INPUT_FAILED_LOG: ${{ inputs.failed-log }}
        PARROT_INPUT_FAIL_ON_FLAKY: ${{ inputs.fail-on-flaky }}
        PARROT_INPUT_KEEP_GREEN: ${{ inputs.keep-green }}
        PARROT_INPUT_MODE: ${{ inputs.mode }}
        PARROT_INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
        PARROT_INPUT_PYTEST_ARGS: ${{ inputs.pytest-args }}
        PARROT_INPUT_SIGN_COMMITS: ${{ inputs.sign-commits }}
        PARROT_INPUT_SIGN_OFF: ${{ inputs.sign-off }}
        PARROT_INPUT_SUITE: ${{ inputs.suite }}
      run: |
        if ! command -v uv >/dev/null; then
          echo "parrot: uv is not on PATH; add astral-sh/setup-uv before this step" >&2
          exit 2
        fi
        # From the action's folder, so that nothing in the workspace chooses the interpreter.
        find_python() { uv --directory "$GITHUB_ACTION_PATH" python find --system --no-project '>=3.12,<3.14'; }
        find_python >/dev/null 2>&1 || uv --no-config python install 3.12
        python=$(find_python)
        echo "python=$python" >>"$GITHUB_OUTPUT"
        exec "$python" -I "$GITHUB_ACTION_PATH/action/main.py" first

    - name: Install parrot's dependencies
      if: steps.first.outputs.work == 'true'
      shell: bash
      env:
        PYTHON: ${{ steps.first.outputs.python }}
        SCRATCH: ${{ steps.first.outputs.scratch }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        uv venv --quiet --no-project --python "$PYTHON" "$SCRATCH/venv"
        exec uv pip install --quiet --python "$SCRATCH/venv" --requirements pyproject.toml

    - id: parrot
      name: Run parrot
      if: steps.first.outputs.work == 'true'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
        PARROT_FORGE_TOKEN: ${{ inputs.token }}
        PARROT_INPUT_ALL: ${{ inputs.all }}
        PARROT_INPUT_CHARM_PATH: ${{ inputs.charm-path }}
        PARROT_INPUT_COLLECTION: ${{ inputs.collection }}
        PARROT_INPUT_COMMAND: ${{ inputs.command }}
        PARROT_INPUT_DELIVER: ${{ inputs.deliver }}
        PARROT_INPUT_DESTROY_MODEL: ${{ inputs.destroy-model }}
        PARROT_INPUT_DRY_RUN: ${{ inputs.dry-run }}
        PARROT_INPUT_ENV: ${{ inputs.env }}
        PARROT_INPUT_EXTRA_INDEX: ${{ inputs.extra-index }}
        PARROT_INPUT_FAILED_LOG: ${{ inputs.failed-log }}
        PARROT_INPUT_FAIL_ON_FLAKY: ${{ inputs.fail-on-flaky }}
        PARROT_INPUT_KEEP_GREEN: ${{ inputs.keep-green }}
        PARROT_INPUT_MODE: ${{ inputs.mode }}
        PARROT_INPUT_OUTPUT_DIR: ${{ steps.first.outputs.output-dir }}
        PARROT_INPUT_PYTEST_ARGS: ${{ inputs.pytest-args }}
        PARROT_INPUT_SCRATCH: ${{ steps.first.outputs.scratch }}
        PARROT_INPUT_SIGN_COMMITS: ${{ inputs.sign-commits }}
        PARROT_INPUT_SIGN_OFF: ${{ inputs.sign-off }}
        PARROT_INPUT_SUITE: ${{ inputs.suite }}
      run: exec "$PARROT_INPUT_SCRATCH/venv/bin/python" -I "$GITHUB_ACTION_PATH/action/main.py" run

    # A forge that cannot take the upload must not turn a green check red.
    - name: Upload the output folder
      if: always() && steps.first.outputs.upload == 'true'
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      continue-on-error: true
      with:
        name: ${{ steps.first.outputs.artifact }}
        path: ${{ steps.first.outputs.output-dir }}
        if-no-files-found: ignore
        overwrite: true
