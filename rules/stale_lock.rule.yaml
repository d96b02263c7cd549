name: stale_lock
description: >
  uv.lock or poetry.lock no longer fits pyproject.toml. Lock again, upgrading nothing.
collection: all
tags: [lock, uv, poetry]
priority: 15
when:
  - fact: diagnostics
    regex: '^\w+ stale-lock '
    examples:
      - "uv stale-lock uv.lock"
      - "poetry stale-lock poetry.lock"
then:
  - action: refresh_lock
