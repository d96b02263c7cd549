# Pack once, run each integration suite on its own runner, and release only if all are green.
# The job that runs the charms' code cannot write, and the jobs that can write run none of it.
# Replace your-org/parrot@main with your copy of parrot, pinned to a commit.
name: Charm publish

on:
  push:
    branches: [main]

permissions: {}

concurrency: ${{ github.workflow }}

env:
  CHARM_DIR: charms/my-charm

jobs:
  build:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      suites: ${{ steps.suites.outputs.suites }}
      charm: ${{ steps.upload.outputs.artifact-id }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Pack
        working-directory: ${{ env.CHARM_DIR }}
        run: |
          sudo snap install charmcraft --classic
          sudo charmcraft pack --destructive-mode
          cp ./*.charm "$RUNNER_TEMP/ci.charm"
      - id: upload
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: charm
          path: ${{ runner.temp }}/ci.charm
      - id: suites
        name: List the suites
        working-directory: ${{ env.CHARM_DIR }}
        run: |
          suites=$(find tests/integration -name 'test_*.py' -printf '%f\n' | jq -Rnc '[inputs]')
          echo "suites=$suites" >>"$GITHUB_OUTPUT"

  integration:
    name: ${{ matrix.suite }}
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: read # to hear /parrot comments
      copilot-requests: write # for LLM rules
    strategy:
      fail-fast: false
      matrix:
        suite: ${{ fromJSON(needs.build.outputs.suites) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: charm
          path: ${{ runner.temp }}
      - name: Set up Juju, Kubernetes and charmcraft
        run: |
          sudo snap install concierge --classic
          sudo concierge prepare --preset k8s
      - uses: your-org/parrot@main
        with:
          collection: itest
          charm-path: ${{ env.CHARM_DIR }}
          suite: ${{ matrix.suite }}
          deliver: patch
        env:
          CHARM_PATH: ${{ runner.temp }}/ci.charm

  publish-fix:
    needs: integration
    if: >-
      !cancelled()
      && needs.integration.result != 'skipped'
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
          charm-path: ${{ env.CHARM_DIR }}
          output-dir: ${{ runner.temp }}/results

  publish:
    needs: [build, integration]
    runs-on: ubuntu-24.04
    environment: charmhub
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          # By id, since a later job could put another artifact under the name.
          artifact-ids: ${{ needs.build.outputs.charm }}
          merge-multiple: true
      - name: Release to edge
        env:
          CHARMCRAFT_AUTH: ${{ secrets.CHARMCRAFT_AUTH }}
        run: |
          sudo snap install charmcraft --classic
          charmcraft upload ci.charm --release edge
