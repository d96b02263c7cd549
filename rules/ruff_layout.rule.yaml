name: ruff_layout
description: >
  ruff reports a line that is too long or badly laid out, and has no fix for it. Format those
  lines, and leave the rest of the file as it is.
collection: all
tags: [lint, ruff]
priority: 45
when:
  - fact: diagnostics
    regex: '^ruff (?:[EW][1-3]\d\d|E50\d|E70[1-4]|line-too-long|multiple-statements\S*) '
    examples:
      - "ruff E501 src/charm.py"
then:
  - action: format_findings
