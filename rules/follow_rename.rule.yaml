name: follow_rename
description: >
  The change renamed or moved a function, a class, a method, a constant or a module, and something
  still has the old name. Update those imports, uses and mock targets.
collection: all
tags: [pack, rename]
priority: 52
when:
  - fact: output
    regex: |-
      (?x)
        cannot[ ]import[ ]name | No[ ]module[ ]named | has[ ]no[ ](?:attribute|member)
      | does[ ]not[ ]have[ ]the[ ]attribute | is[ ]not[ ]defined | [Uu]ndefined[ ](?:name|variable)
      | unknown[ ]import[ ]symbol | could[ ]not[ ]be[ ]resolved | not[ ]a[ ]known[ ]attribute
      | Cannot[ ](?:access[ ]attribute|find[ ]implementation|resolve[ ]imported)
      | No[ ]name[ ]\S+[ ]in[ ]module | Unable[ ]to[ ]import
    examples:
      - "ImportError: cannot import name 'render' from 'config'"
      - "AttributeError: <module 'charm'> does not have the attribute 'Workload'"
      - '"render" is unknown import symbol'
then:
  - action: follow_renames
