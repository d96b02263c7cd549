name: ops_testing_7
description: >
  Tests that were written for Scenario 6 fail on Scenario 7 or ops.testing. Take events from
  `ctx.on`, run actions as events, call the context in place of `.manager`, use
  `dataclasses.replace`, and give fields their new names.
collection: all
tags: [pack, scenario]
priority: 55
when:
  - fact: output
    regex: |-
      (?x)
        with[ ]an[ ]event[ ]from[ ]`ctx\.on` | use[ ]\.id[ ]instead[ ]of[ ]\.relation_id
      | attribute[ ]['"](?:\w+_event|manager|replace|storage|stored_state|service_status)['"]
      | (?:keyword[ ]argument|parameter[ ]named)[ ]
        ['"](?:storage|stored_state|service_status|exec_mock|relation_id|src|contents)['"]
      | ['"](?:ExecOutput|Action)['"] | call[ ]with[ ]`ctx\.run` | argument:[ ]'tracked_content'
      | (?:Mount|Container)\S*[ ]takes[ ]\d[ ]positional
      | 'frozenset'[ ]object[ ]is[ ]not[ ]subscriptable | of[ ]type[ ]"_Event"
    examples:
      - "TypeError: call with an event from `ctx.on`, like `ctx.on.config_changed()`"
      - "AttributeError: 'Container' object has no attribute 'pebble_ready_event'"
      - "TypeError: State.__init__() got an unexpected keyword argument 'storage'"
then:
  - action: upgrade_ops_testing
