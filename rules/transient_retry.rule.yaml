name: transient_retry
description: >
  The network, a registry or the Juju controller failed for a moment: a timeout, a refused
  connection or a rate limit. Wait, then run the check again.
collection: all
tags: [transient]
priority: 10
tries: 3
when:
  # `errors` holds real error lines only, so a test's name or quoted source cannot match.
  # Pebble's ConnectionError is left out: in a unit test it is the charm's own bug.
  - fact: errors
    regex: |-
      (?xi)
        connection[ ](refused|reset|aborted|timed[ ]out|is[ ]shut[ ]down)
      | (?<!pebble\.)\b(Connect|Connection|Read|Pool)(Error|Timeout):
      | TimeoutError: | RemoteDisconnected:
      | (read|operation|request)[ ]timed[ ]out | i/o[ ]timeout | TLS[ ]handshake[ ]timeout
      | context[ ]deadline[ ]exceeded | etcdserver:[ ](leader[ ]changed|request[ ]timed)
      | temporary[ ]failure[ ]in[ ]name[ ]resolution | could[ ]not[ ]resolve[ ]host
      | too[ ]?many[ ]?requests | rate[ ]limit[ ](exceeded|reached)
      | bad[ ]gateway | service[ ]unavailable | gateway[ ]time-?out
      | temporarily[ ]unavailable | database[ ]is[ ]locked
      | unable[ ]to[ ]connect[ ]to[ ](the[ ])?(API|server)
      | request[ ]failed[ ]after[ ]\d+[ ]retries
      | failed[ ]to[ ]wait[ ]for[ ]snap[ ]refreshes
    examples:
      - "E   ConnectionRefusedError: [Errno 111] Connection refused"
      - "error: Request failed after 3 retries"
      - "ERROR connection is shut down"
      - "ERROR unable to connect to API: dial tcp: connection refused"
      - "ERROR cannot add charm: database is locked"
      - "ERROR toomanyrequests: You have reached your pull rate limit"
      - "ERROR dial tcp: lookup api.charmhub.io: i/o timeout"
      - "Error: Failed to wait for snap refreshes to complete."
then:
  - action: retry
