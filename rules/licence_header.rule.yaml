name: licence_header
description: >
  license-eye, flake8-copyright or ruff misses a copyright header. Add the project's own, with the
  text from the checker's settings or from the neighbouring files, or mend the one that is there.
collection: all
tags: [lint, licence]
priority: 44
when:
  - fact: diagnostics
    regex: '^\S+ (?:license-header|C801|CPY001|missing-copyright-notice) '
    examples:
      - "license-eye license-header terraform/main.tf"
      - "flake8 C801 src/charm.py"
      - "ruff CPY001 src/charm.py"
      - "ruff missing-copyright-notice src/charm.py"
then:
  - action: fix_headers
