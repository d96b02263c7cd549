name: libpatch_bump
description: >
  One of the charm's own libraries has changed, and its version has not. Set LIBPATCH to one above
  the base branch's. While this rule is on, that is also done for a library that any fix touches.
collection: all
tags: [static, library]
priority: 48
when:
  - fact: failed_command
    regex: '\S'
    examples: ["sh check_libraries.sh"]
  - fact: output
    regex: '\bLIBPATCH\b|(?i:forgot to bump)'
    examples:
      - "You forgot to bump the version on lib/charms/ports_k8s/v0/api.py!"
then:
  - action: bump_libpatch
