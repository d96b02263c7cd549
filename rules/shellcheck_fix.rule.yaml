name: shellcheck_fix
description: >
  shellcheck reports backticks, or a variable without quotes or braces. Take those of its own
  fixes that keep what the script does.
collection: all
tags: [lint, shellcheck]
priority: 43
when:
  - fact: diagnostics
    regex: '^shellcheck (SC2006|SC2086|SC2250|fixable) '
    examples:
      - "shellcheck SC2086 scripts/install.sh"
then:
  - action: fix_scripts
