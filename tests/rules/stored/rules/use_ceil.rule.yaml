name: use_ceil
description: The math module has ceil, and no ceiling.
collection: unit
tags:
- unit
- learned
when:
- fact: output
  contains: module 'math' has no attribute 'ceiling'
  examples:
  - 'AttributeError: module ''math'' has no attribute ''ceiling'''
then:
- action: spell_ceil
  params:
    folder: '{workspace}'
origin:
  collection: unit
  model: openai/gpt-6.1-sol
  date: '2026-12-01'
  run: local
