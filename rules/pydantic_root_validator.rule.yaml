name: pydantic_root_validator
description: pydantic 2 takes a root validator that runs last only with `skip_on_failure=True`.
collection: all
tags: [pack, pydantic]
priority: 55
when:
  - fact: output
    contains: "you MUST specify `skip_on_failure=True`"
    examples:
      - "If you use `@root_validator` with pre=False (the default) you MUST specify `skip_on_failure=True`."
then:
  - action: replace_text
    params:
      glob: "*.py"
      pattern: '^( *@(?:pydantic\.)?root_validator)(?:\(\))?(?= *(?:#|$))'
      replacement: '\1(skip_on_failure=True)'
      only: lines
      flag: the root validator no longer runs once a field has failed
  - action: rewrite_code
    params:
      glob: "*.py"
      pattern: $DECORATOR($$$OPTIONS)
      replacement: $DECORATOR(skip_on_failure=True, $$$OPTIONS)
      where:
        DECORATOR: '(pydantic\.)?root_validator'
        OPTIONS: '(?!.*(skip_on_failure|pre *= *True)).+'
      only: lines
      flag: the root validator no longer runs once a field has failed
