# `parrot init` writes this file, with your copy of parrot and the names of your workflows.
# When CI fails, parrot heals every quick check of the changed charms, and opens one fix PR.
# The job that runs the charms' code cannot write, and the job that can write runs none of it.
name: Parrot

on:
  # It is safe because only this repository's own branches are checked out, never a fork's.
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: ["CI"]
    types: [completed]

permissions: {}

# If several workflows fail for one commit, the later runs wait, and reuse the first one's fix.
concurrency: parrot-${{ github.event.workflow_run.head_sha }}-${{ github.event.workflow_run.conclusion }}

jobs:
  heal:
    if: >-
      github.event.workflow_run.conclusion == 'failure'
      && github.event.workflow_run.head_repository.full_name == github.repository
      && !startsWith(github.event.workflow_run.head_branch, 'parrot-fix-')
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: read # to find the PR, and to hear /parrot comments
      # copilot-requests: write # for Copilot as the LLM; also remove PARROT_LLM below
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          # What CI tested: for a pull request, its merge with the base.
          ref: >-
            ${{ github.event.workflow_run.event == 'pull_request'
            && github.event.workflow_run.pull_requests[0].number
            && format('refs/pull/{0}/merge', github.event.workflow_run.pull_requests[0].number)
            || github.event.workflow_run.head_sha }}
          persist-credentials: false
      - uses: astral-sh/setup-uv@d0cc045d04ccac9d8b7881df0226f9e82c39688e # v6.8.0
        with:
          enable-cache: false
      # Whatever your CI does before tox, such as fetching charm libraries, goes here.
      - uses: your-org/parrot@main
        with:
          mode: fix
          deliver: patch
          artifact-name: parrot-fix
        env:
          PARROT_LLM: none # rules only; or provider/model, with that provider's key

  publish:
    needs: heal
    if: ${{ !cancelled() && needs.heal.result != 'skipped' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write # to push the fix branch
      pull-requests: write # to open the fix PR and comment
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@d0cc045d04ccac9d8b7881df0226f9e82c39688e # v6.8.0
        with:
          enable-cache: false
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          name: parrot-fix
          path: ${{ runner.temp }}/result
      - uses: your-org/parrot@main
        with:
          mode: publish
          output-dir: ${{ runner.temp }}/result
