name: docs_wording
description: >
  Vale, pyspelling or woke objects to a word. Correct it in prose, if codespell's dictionary knows
  the typo, if only its capitals are wrong, or if one inclusive term plainly replaces it.
tags: [lint, static, docs]
priority: 21
when:
  - fact: diagnostics
    regex: '^(vale|pyspelling|woke) '
    examples:
      - "vale Canonical.000-US-spellcheck docs/index.md"
then:
  - action: codespell_fix
