# `parrot init` writes this file, with your copy of parrot and the names of your workflows.
# When CI fails, parrot heals every quick check of the changed charms, and opens one fix PR.
# The job that runs the charms' code cannot write, and the jobs that can write run none of it.
name: Parrot

on:
  # It is safe because only this repository's own branches are checked out, never a fork's.
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: ["CI"]
    types: [completed]
  pull_request:
    types: [closed]

permissions: {}

# If several workflows fail for one commit, the later runs wait, and reuse the first one's fix.
concurrency: >-
  parrot-${{ github.event.workflow_run.head_sha || github.run_id }}-${{ github.event.workflow_run.conclusion }}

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
    outputs:
      ref: ${{ steps.tested.outputs.ref }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          ref: ${{ github.event.workflow_run.head_sha }}
          persist-credentials: false
      - uses: astral-sh/setup-uv@d0cc045d04ccac9d8b7881df0226f9e82c39688e # v6.8.0
        with:
          enable-cache: false
      # For a pull request, CI tested that commit's merge with the base.
      - id: tested
        uses: your-org/parrot@main
        with:
          mode: locate
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          ref: ${{ steps.tested.outputs.ref }}
          persist-credentials: false
      # Whatever your CI does before tox, such as fetching charm libraries, goes here.
      - uses: your-org/parrot@main
        with:
          mode: fix
          deliver: patch
          artifact-name: parrot-fix
        env:
          PARROT_LLM: none # rules only; or provider/model, with that provider's key

  # GitHub would re-aim the fix PR of a merged branch at the base, so this closes it.
  close:
    if: >-
      github.event.action == 'closed'
      && github.event.pull_request.head.repo.full_name == github.repository
      && !startsWith(github.event.pull_request.head.ref, 'parrot-fix-')
    runs-on: ubuntu-24.04
    permissions:
      contents: write # to delete the fix branch
      pull-requests: write # to close the fix PR
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: astral-sh/setup-uv@d0cc045d04ccac9d8b7881df0226f9e82c39688e # v6.8.0
        with:
          enable-cache: false
      - uses: your-org/parrot@main
        with:
          mode: tidy

  publish:
    needs: heal
    if: ${{ !cancelled() && needs.heal.outputs.ref }}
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
