name: hook_fix
description: >
  A pre-commit hook that only checks, such as one with `ruff format --check`, has failed. Have
  pre-commit run it in its fixing form.
collection: all
tags: [lint, pre-commit]
priority: 41
when:
  - fact: diagnostics
    regex: '^pre-commit '
    examples:
      - "pre-commit ruff-format "
then:
  - action: fix_hooks
