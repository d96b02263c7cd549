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
