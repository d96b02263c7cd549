name: pytest_jubilant_2
description: >
  pytest-jubilant 2 has renamed its factory of models, that factory's fixture, and the setup and
  teardown markers.
collection: all
tags: [pack, jubilant]
priority: 55
when:
  - fact: output
    regex: |-
      (?x)
        fixture[ ]'temp_model_factory'[ ]not[ ]found | ['"`]TempModelFactory['"`]
      | '(?:setup|teardown)'[ ]not[ ]found[ ]in[ ]`markers`
      | E[ ]+\S*PytestUnknownMarkWarning:[ ]Unknown[ ]pytest\.mark\.(?:setup|teardown)\b
    examples:
      - "fixture 'temp_model_factory' not found"
      - "ImportError: cannot import name 'TempModelFactory' from 'pytest_jubilant'"
      - "'setup' not found in `markers` configuration option"
then:
  - action: rename_symbol
    params: {old: pytest_jubilant.TempModelFactory, new: pytest_jubilant.JujuFactory}
  # The old markers often only warn, and would then no longer keep a test from running.
  - action: rename_jubilant_markers
  - action: rewrite_code
    params:
      glob: "*.py"
      pattern: temp_model_factory
      replacement: juju_factory
      unless: 'def temp_model_factory\b'
  - action: replace_text
    params:
      glob: "*.py"
      pattern: '((?:usefixtures|getfixturevalue)\([^()]*["''])temp_model_factory\b'
      replacement: '\1juju_factory'
      unless: 'def temp_model_factory\b'
