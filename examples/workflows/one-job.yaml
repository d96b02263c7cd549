# Your own jobs stay as they are. One more runs if any of them fails, and heals all the charms.
# Replace your-org/parrot@main with your copy of parrot, pinned to a commit.
name: Charm CI, with one job for parrot

on:
  pull_request:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - run: pipx run tox -e lint,static,unit

  parrot:
    needs: [checks]
    if: failure()
    runs-on: ubuntu-24.04
    permissions:
      contents: write # to push the fix branch
      pull-requests: write # to open the fix PR and comment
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
