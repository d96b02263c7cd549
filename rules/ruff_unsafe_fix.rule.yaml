name: ruff_unsafe_fix
description: >
  What is left of ruff's violations has only unsafe fixes, which can change behaviour. Apply
  them, and flag them for the reviewer.
collection: lint
tags: [lint, ruff]
priority: 70
when:
  - fact: output
    regex: '\d+ (?:hidden|unsafe) fix(?:es)? (?:can be enabled|available)|^::error title=[Rr]uff'
    examples:
      - "No fixes available (1 hidden fix can be enabled with the `--unsafe-fixes` option)."
then:
  - action: ruff_fix
    params:
      unsafe: true
