# Delivers the results of two-job.yaml where that workflow's token is read-only.
# It checks out the default branch and never the pull request, which is what makes it safe.
name: Parrot for forks

on:
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: ["Charm CI, two jobs"]
    types: [completed]

permissions: {}

jobs:
  publish:
    if: >-
      github.event.workflow_run.conclusion != 'cancelled'
      && (github.event.workflow_run.head_repository.full_name != github.repository
      || startsWith(github.event.workflow_run.head_branch, 'dependabot/'))
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to download the other run's artifact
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
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - id: results
        name: Look for results, which the run for a closed pull request lacks
        run: if [ -d "$RUNNER_TEMP/results" ]; then echo found=true >>"$GITHUB_OUTPUT"; fi
      - if: steps.results.outputs.found
        uses: your-org/parrot@main
        with:
          mode: publish
          charm-path: charms/my-charm
          output-dir: ${{ runner.temp }}/results
