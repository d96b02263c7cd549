name: unused_imports
description: >
  flake8 or pylint, which cannot fix, reports an unused import, an f-string with no field, a bad
  escape or trailing blanks. Mend those in the reported files.
collection: all
tags: [lint, flake8, pylint]
priority: 42
when:
  - fact: diagnostics
    regex: '^(?:flake8 (?:F401|F541|F811|W29[123]|W605)|pylint (?:W0611|W0404|W1309|W1401|C030[34])) '
    examples:
      - "flake8 F401 src/charm.py"
      - "pylint W0611 src/charm.py"
then:
  - action: fix_findings
