name: mend_findings
description: >
  A linter that cannot fix, such as flake8, pylint or pydocstyle, reports an unused import, an
  f-string with no field, or a fault in spacing or in a docstring's layout. Fix those lines.
collection: all
tags: [lint, flake8, pylint, pydocstyle]
priority: 42
when:
  - fact: diagnostics
    regex: ' \(mendable\)$'
    examples:
      - "flake8 F401 src/charm.py (mendable)"
then:
  - action: fix_findings
