name: pytest_jubilant_helpers
description: >
  pytest-jubilant 2 has dropped its functions that pack a charm and list its resources, so the
  tests need their own.
collection: all
tags: [pack, jubilant]
priority: 55
when:
  - fact: output
    regex: cannot import name '(?:pack|get_resources)' from 'pytest_jubilant'
    examples:
      - "ImportError: cannot import name 'get_resources' from 'pytest_jubilant'"
then:
  - action: define_jubilant_helpers
