name: ruff_unsafe_fix
description: >
  What is left of ruff's violations has only fixes that it calls unsafe. Apply those that can be
  shown to keep what the program does, such as the removal of an unused variable.
collection: all
tags: [lint, ruff]
priority: 70
when:
  - fact: diagnostics
    regex: '^ruff (?!unformatted)'
    examples: ["ruff F841 src/charm.py"]
  - fact: output
    regex: '\d+ (?:hidden|unsafe) fix(?:es)? (?:can be enabled|available)|\A(?!.*^Found \d+ error)'
    examples:
      - "Found 1 error.\nNo fixes available (1 hidden fix can be enabled with `--unsafe-fixes`)."
then:
  - action: ruff_fix
    params:
      unsafe: true
