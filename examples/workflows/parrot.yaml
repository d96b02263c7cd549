# `parrot init` writes this file, with your copy of parrot, your workflows and their set-up.
# When CI fails, parrot explains each failed job, heals the quick checks, and opens one fix PR.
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

# If a workflow fails twice for one commit, the later run waits, and reuses the first one's fix.
concurrency: >-
  parrot-${{ github.event.workflow_run.head_sha || github.run_id }}-${{
  github.event.workflow_run.workflow_id }}-${{ github.event.workflow_run.conclusion }}

jobs:
  # After a run that passed, this installs nothing. It closes a needless fix PR, and notes flakes.
  explain:
    if: >-
      github.event_name == 'workflow_run'
      && github.event.workflow_run.conclusion != 'skipped'
      && !startsWith(github.event.workflow_run.head_branch, 'parrot-fix-')
    runs-on: ubuntu-24.04
    permissions:
      actions: write # to read the logs, and to rerun jobs that were only unlucky
      checks: read # to learn that a runner was lost, or that a job ran out of time
      contents: write # to remember the run, and to delete a fix branch
      pull-requests: write # to comment, and to close a fix PR
    outputs:
      ref: ${{ steps.explain.outputs.ref }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - id: explain
        uses: your-org/parrot@main
        with:
          mode: explain
          keep-green: true

  heal:
    needs: explain
    if: ${{ !cancelled() && needs.explain.outputs.ref }}
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to read the logs
      checks: read
      contents: read
      pull-requests: read # to find the PR, and to hear /parrot comments
      # copilot-requests: write # for Copilot as the LLM; also remove PARROT_LLM below
    outputs:
      outcome: ${{ steps.fix.outputs.outcome }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.explain.outputs.ref }}
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      # Whatever your CI installs before tox goes here.
      - id: fix
        uses: your-org/parrot@main
        with:
          mode: fix
          deliver: patch
          artifact-name: parrot-fix
          keep-green: true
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - uses: your-org/parrot@main
        with:
          mode: tidy

  publish:
    needs: heal
    if: ${{ !cancelled() && needs.heal.outputs.outcome }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write # to push the fix branch
      pull-requests: write # to open the fix PR and comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: parrot-fix
          path: ${{ runner.temp }}/result
      - uses: your-org/parrot@main
        with:
          mode: publish
          keep-green: true
          output-dir: ${{ runner.temp }}/result
