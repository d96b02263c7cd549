name: format_env
description: >
  The charm's own format env runs something that the check does not call directly, such as a
  formatter behind make. Run it, and keep its edits to the files that the check complains about.
tags: [lint, static]
priority: 60
when:
  - fact: format_env
    regex: '\S'
    examples: [fmt]
then:
  - action: run_format_env
