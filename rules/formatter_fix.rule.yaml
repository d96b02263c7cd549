name: formatter_fix
description: >
  A checker that can fix what it reports, such as black, terraform fmt or markdownlint, has failed.
  Run it in its fixing form. ruff has rules of its own.
collection: all
tags: [lint, black, isort]
priority: 40
when:
  - fact: fixers
    regex: '^(?!ruff$)[\w-]+$'
    examples: [black, isort]
then:
  - action: run_fixers
    params:
      skip: [ruff]
