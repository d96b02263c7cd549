name: ruff_autofix
description: >
  ruff found lint violations that it can fix safely, such as an unused or unsorted import, or
  code that is not formatted. Apply its fixes and format.
collection: all
tags: [lint, ruff]
priority: 30
when:
  - fact: checkers
    regex: '^ruff$'
    examples: [ruff]
  # With -q, --diff or another format, ruff does not say whether it can fix what it found.
  - fact: output
    regex: '\[\*\]|[Ww]ould (?:be )?reformat|^@@ |\A(?!.*^Found \d+ error)'
    examples:
      - "Found 1 error.\n[*] 1 fixable with the `--fix` option."
      - "1 file would be reformatted, 19 files already formatted"
      - "Would fix 1 error."
then:
  - action: ruff_fix
