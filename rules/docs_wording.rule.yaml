name: docs_wording
description: >
  Vale, pyspelling or woke objects to the wording of a page. Make the replacement, where only one is
  plainly right.
tags: [lint, static, docs]
priority: 21
when:
  - fact: diagnostics
    regex: '^(vale|pyspelling|woke) '
    examples:
      - "vale Canonical.400-Enforce-inclusive-terms docs/index.md"
then:
  - action: codespell_fix
