name: pydantic_regex
description: >
  pydantic 2 calls the `regex` of a field or a constr `pattern`, and looks for it anywhere in the
  value. Anchor and compile it, so that it accepts what it did.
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
  - action: upgrade_pydantic_regex
