name: mend_layout
description: >
  yamllint or PyMarkdown reports a fault in blank lines, spacing or indentation that it cannot fix
  itself, or a line of Markdown is too long. Mend those lines.
collection: all
tags: [lint, yamllint, pymarkdown]
priority: 39
when:
  - fact: diagnostics
    regex: '^(yamllint|pymarkdown MD0(18|22|26|31|32)|\w+ MD013) '
    examples:
      - "yamllint trailing-spaces config.yaml"
      - "pymarkdown MD022 docs/index.md"
then:
  - action: mend_layout
