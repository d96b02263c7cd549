name: pipes_removed
description: Python 3.13 has removed the pipes module. Its `quote` is shlex's.
collection: all
tags: [pack, python]
priority: 55
when:
  - fact: output
    regex: '(?:No module named|Import|module named) [''"]pipes[''"]'
    examples:
      - "ModuleNotFoundError: No module named 'pipes'"
then:
  - action: rename_symbol
    params: {old: pipes.quote, new: shlex.quote, only: files}
