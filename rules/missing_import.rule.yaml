name: missing_import
description: >
  A name is used and never imported. Import it, if the charm's own imports or the standard library
  give exactly one answer.
collection: all
tags: [pack, imports]
priority: 53
when:
  - fact: output
    regex: '[Uu]ndefined (?:name|variable) |[''"] is not defined|used when not defined'
    examples:
      - "F821 Undefined name `json`"
      - "NameError: name 'Path' is not defined"
then:
  - action: add_missing_imports
