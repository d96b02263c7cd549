name: pydantic_items
description: pydantic 2 calls `min_items` and `max_items` `min_length` and `max_length`.
collection: all
tags: [pack, pydantic]
priority: 55
when:
  - fact: output
    regex: |-
      (?x)
        (?:keyword[ ]argument|parameter[ ]named)[ ]['"]m(?:in|ax)_items['"]
      | ^(?:E[ ]+)?pydantic\.\S+[ ]`m(?:in|ax)_items`[ ]is[ ]deprecated
    examples:
      - "TypeError: conlist() got an unexpected keyword argument 'min_items'"
then:
  - action: rename_keyword
    params:
      functions: [pydantic.Field, pydantic.conlist, pydantic.conset, pydantic.confrozenset]
      old: min_items
      new: min_length
      only: files
  - action: rename_keyword
    params:
      functions: [pydantic.Field, pydantic.conlist, pydantic.conset, pydantic.confrozenset]
      old: max_items
      new: max_length
      only: files
