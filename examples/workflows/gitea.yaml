# `parrot init` writes this file for Gitea or Forgejo, with your copy of parrot and your CI's set-up.
# Parrot reads no jobs or logs here, so it runs the quick checks itself, beside your CI.
# Only the jobs that run none of the charms' code get PARROT_TOKEN, which is a user's token.
name: Parrot

on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
  push:
    branches: [main]

permissions: {}

concurrency:
  group: parrot-${{ github.event.pull_request.number || github.ref }}

jobs:
  heal:
    if: >-
      github.event.action != 'closed'
      && !startsWith(github.head_ref || github.ref_name, 'parrot-fix-')
      && (github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read # to hear /parrot comments
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
          github-token: "" # or this forge's token would be sent to GitHub
      # Whatever your CI installs before tox goes here.
      - uses: your-org/parrot@main
        with:
          mode: fix
          deliver: patch
          output-dir: ${{ runner.temp }}/result
        env:
          PARROT_LLM: none # rules only; or provider/model, with that provider's key
      # These forges refuse the later versions, and so the action's own upload.
      - if: always()
        uses: actions/upload-artifact@c24449f33cd45d4826c6702db7e49f7cdb9b551d # v3.2.1-node20
        with:
          name: parrot-result
          path: ${{ runner.temp }}/result

  # The forge would re-aim the fix PR of a merged branch at the base, so this closes it.
  close:
    if: >-
      github.event.action == 'closed'
      && github.event.pull_request.head.repo.full_name == github.repository
      && !startsWith(github.event.pull_request.head.ref, 'parrot-fix-')
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
          github-token: ""
      - uses: your-org/parrot@main
        with:
          mode: tidy
          token: ${{ secrets.PARROT_TOKEN }}

  # This opens the fix PR, or closes it once the checks pass without it.
  publish:
    needs: heal
    if: always() && (needs.heal.result == 'success' || needs.heal.result == 'failure')
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
          github-token: ""
      - uses: actions/download-artifact@ad191675b41f6a5b46da9a048cb6893812da158b # v3.1.0-node20
        with:
          name: parrot-result
          path: ${{ runner.temp }}/result
      - uses: your-org/parrot@main
        with:
          mode: publish
          token: ${{ secrets.PARROT_TOKEN }}
          output-dir: ${{ runner.temp }}/result
