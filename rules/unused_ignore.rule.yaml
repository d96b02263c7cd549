name: unused_ignore
description: >
  mypy, pyright or ty reports an ignore comment, or one of its codes, as unused. Remove it.
collection: all
tags: [static, mypy, pyright, ty]
priority: 46
when:
  - fact: output
    regex: 'Unused "type: ignore[^"]*" comment(?!,)|Unnecessary "# \w+: ignore"|Unused (?:blanket )?`\w+: ignore`'
    examples:
      - 'src/charm.py:7: error: Unused "type: ignore[misc]" comment  [unused-ignore]'
      - 'src/charm.py:7:15 - error: Unnecessary "# type: ignore" comment'
      - "warning[unused-ignore-comment]: Unused blanket `ty: ignore` directive"
then:
  - action: remove_unused_ignores
