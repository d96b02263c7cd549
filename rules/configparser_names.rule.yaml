name: configparser_names
description: Python 3.12 has removed SafeConfigParser and `readfp`, for ConfigParser and `read_file`.
collection: all
tags: [pack, python]
priority: 55
when:
  - fact: output
    regex: '[''"`]SafeConfigParser[''"`]|attribute [''"]readfp[''"]'
    examples:
      - "AttributeError: module 'configparser' has no attribute 'SafeConfigParser'"
      - "AttributeError: 'ConfigParser' object has no attribute 'readfp'"
then:
  - action: rename_symbol
    params: {old: configparser.SafeConfigParser, new: configparser.ConfigParser, only: files}
  - action: rewrite_code
    params:
      glob: "*.py"
      pattern: $PARSER.readfp($$$ARGS)
      replacement: $PARSER.read_file($$$ARGS)
      where: {ARGS: '(?!.*filename *=).*'}
      only: lines
