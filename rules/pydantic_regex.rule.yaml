name: pydantic_regex
description: pydantic 2 calls the `regex` of a field or a constr `pattern`.
collection: all
tags: [pack, pydantic]
priority: 55
when:
  - fact: output
    regex: '`regex` is removed|(?:keyword argument|parameter named) [''"]regex[''"]'
    examples:
      - "PydanticUserError: `regex` is removed. use `pattern` instead"
      - "TypeError: constr() got an unexpected keyword argument 'regex'"
then:
  - action: rename_keyword
    params:
      functions: [pydantic.Field, pydantic.fields.Field, pydantic.constr, pydantic.types.constr]
      old: regex
      new: pattern
      only: files
      flag: pydantic 2 looks for a pattern anywhere in the value, so start it with ^ to mean what it did
