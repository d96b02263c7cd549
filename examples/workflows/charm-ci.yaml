# lint, static and unit for one charm, each healed in its own job.
# Replace your-org/parrot@main with your copy of parrot, pinned to a commit.
name: Charm CI

on:
  pull_request:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.collection }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write # to push the fix branch
      pull-requests: write # to open the fix PR and comment
      copilot-requests: write # for LLM rules; leave it out with PARROT_LLM=none
    strategy:
      fail-fast: false
      matrix:
        collection: [lint, static, unit]
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@d0cc045d04ccac9d8b7881df0226f9e82c39688e # v6.8.0
        with:
          enable-cache: false
      - uses: your-org/parrot@main
        with:
          collection: ${{ matrix.collection }}
          charm-path: charms/my-charm
