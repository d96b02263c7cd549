name: pydantic_json
description: >
  In pydantic 2, a model's `json` no longer passes `indent` on to json.dumps. `model_dump_json`
  takes it. It has nothing for `sort_keys` and the like, so those calls are left alone.
collection: all
tags: [pack, pydantic]
priority: 55
when:
  - fact: output
    contains: "`dumps_kwargs` keyword arguments are no longer supported"
    examples:
      - "TypeError: `dumps_kwargs` keyword arguments are no longer supported."
then:
  - action: rewrite_code
    params:
      glob: "*.py"
      pattern: $MODEL.json($$$OPTIONS)
      replacement: $MODEL.model_dump_json($$$OPTIONS)
      where:
        OPTIONS: '(?=.*\bindent *=)(?!.*\b(sort_keys|separators|default|cls|encoder|models_as_dict) *=).+'
      only: lines
