name: codespell_fix
description: >
  codespell found a misspelled word and has exactly one suggestion. Correct the typo, where it is
  a spelling error in prose.
tags: [lint, static, codespell]
priority: 20
when:
  # A comma or a reason after the suggestion means that codespell is not sure.
  - fact: output
    regex: '^[^\n]+:\d+: \S+ ==> [^,|\n]+$'
    examples:
      - "src/charm.py:12: teh ==> the"
then:
  - action: codespell_fix
