# Your own jobs run tox. If any of them fails, one job heals all the charms and one publishes.
# The job that runs the charms' code cannot write, and the jobs that can write run none of it.
# Replace your-org/parrot@main with your copy of parrot, pinned to a commit.
name: Charm CI, with one job that heals

on:
  pull_request:
    types: [opened, synchronize, reopened, closed]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  checks:
    if: github.event.action != 'closed'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: pipx run tox -e lint,static,unit

  heal:
    needs: [checks]
    if: failure()
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: read # to hear /parrot comments
      copilot-requests: write # for LLM rules; leave it out with PARROT_LLM=none
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - uses: your-org/parrot@main
        with:
          mode: fix
          deliver: patch

  publish:
    needs: heal
    if: >-
      !cancelled()
      && needs.heal.result != 'skipped'
      && github.event.pull_request.head.repo.full_name == github.repository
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
          pattern: parrot-*
          path: ${{ runner.temp }}/results
      - uses: your-org/parrot@main
        with:
          mode: publish
          output-dir: ${{ runner.temp }}/results

  # This closes the fix PR once the checks pass without it, or its own PR is closed.
  close:
    needs: [checks]
    if: >-
      (success() || github.event.action == 'closed')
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
