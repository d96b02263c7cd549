name: ruff_autofix
description: >
  ruff found lint violations that it can fix safely, such as an unused or unsorted import, or
  code that is not formatted. Apply its fixes and format.
collection: lint
tags: [lint, ruff]
priority: 30
when:
  - fact: output
    regex: '^\[\*\] \d+ fixable with|\b[Ww]ould (?:be )?reformat|^::error title=[Rr]uff'
    examples:
      - "[*] 1 fixable with the `--fix` option."
      - "1 file would be reformatted, 19 files already formatted"
      - "Would reformat: src/charm.py"
then:
  - action: ruff_fix
