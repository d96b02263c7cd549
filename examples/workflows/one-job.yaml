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
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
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
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@d0cc045d04ccac9d8b7881df0226f9e82c39688e # v6.8.0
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
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@d0cc045d04ccac9d8b7881df0226f9e82c39688e # v6.8.0
        with:
          enable-cache: false
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: parrot-*
          path: ${{ runner.temp }}/results
      - uses: your-org/parrot@main
        with:
          mode: publish
          output-dir: ${{ runner.temp }}/results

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
