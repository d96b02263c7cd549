name: word_list
description: >
  A spell checker reports a word that the base branch or a dependency uses as a name. Add it to the
  word list that the project already has.
tags: [lint, static, codespell, docs]
priority: 22
when:
  - fact: diagnostics
    regex: '^(codespell|vale|pyspelling) '
    examples:
      - "codespell misspelling tests/unit/test_charm.py"
then:
  - action: accept_names
