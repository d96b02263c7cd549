name: check_autofix
description: >
  The check rewrote files and failed for having done so, as pre-commit does, or a generator
  before `git diff --exit-code`. Let it make those edits again in the private copy, and keep
  them.
collection: all
tags: [autofix]
priority: 5
when:
  - fact: rewritten
    regex: '\S'
    examples:
      - "src/charm.py"
then:
  - action: keep_check_edits
