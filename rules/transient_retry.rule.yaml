name: transient_retry
description: >
  The network, a registry, LXD, snapd or the Juju controller failed for a moment: a timeout, a
  refused connection, a download cut short or a rate limit. Wait, then run the check again.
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
      | unable[ ]to[ ]connect[ ]to[ ](the[ ])?(API|server|any[ ]endpoint)
      | request[ ]failed[ ]after[ ]\d+[ ]retries
      | no[ ]route[ ]to[ ]host | network[ ]is[ ]unreachable | server[ ]misbehaving
      | secondary[ ]rate[ ]limit | pull[ ]rate[ ]limit
      | (returned[ ]error:|HTTP[ ](response|status):|indicate[ ]success:|server[ ]error[ ]\()
        [ ]?(429|50[0234])\b
      # python-libjuju and the Juju controller
      | websockets\.exceptions\.ConnectionClosed | api[ ]connection[ ]broken
      | connect[ ]call[ ]failed[ ]\(\S+[ ]17070\)
      # curl, git and apt
      | curl:[ ]\((7|18|28|52|56|92)\)
      | (failed[ ]to|unable[ ]to|could[ ]not)[ ]connect[ ]to[ ]\S+(:\d|:http|[ ]port[ ]\d)
      | RPC[ ]failed;[ ]curl | remote[ ]end[ ]hung[ ]up | GnuTLS[ ]recv[ ]error
      | temporary[ ]failure[ ]resolving | mirror[ ]sync[ ]in[ ]progress | hash[ ]sum[ ]mismatch
      | could[ ]not[ ]get[ ]lock[ ]/var/
      # Node.js, in which most actions are written
      | \b(ECONNRESET|ETIMEDOUT|EAI_AGAIN)\b | socket[ ](hang[ ]up|disconnected) | request[ ]timeout:
      # uv
      | due[ ]to[ ]network[ ]timeout | error[ ]reading[ ]a[ ]body[ ]from[ ]connection
      | connection[ ]closed[ ]before[ ]message[ ]completed
      # pip, poetry and nodeenv
      | error:[ ](incomplete-download|connection-failed|connection-timeout)
      | too[ ]many[ ]5\d\d[ ]error[ ]responses | connection[ ]to[ ]\S+[ ]timed[ ]out
      | IncompleteRead\(\d | remote[ ]end[ ]closed[ ]connection
      | all[ ]attempts[ ]to[ ]connect[ ]to[ ]\S+[ ]failed
      | cannot[ ]download[ ]\S+[ ]timed[ ]out
      # npm
      | npm[ ](error|ERR!)[ ](network[ ]|code[ ](ECONNREFUSED|E[A-Z]+TIMEOUT))
      # LXD and craft-providers
      | instance[ ]is[ ]busy[ ]running | LXD[ ]is[ ]shutting[ ]down
      | websocket:[ ]close[ ]1006 | \b(Get|Post|Put)[ ]\\*"http\S+[ ](unexpected[ ])?EOF\b
      | timed[ ]out[ ]waiting[ ]for[ ](networking|instance|environment)[ ]to[ ]be[ ]ready
      | failed[ ]to[ ]wait[ ]for[ ]snap[ ]refreshes
      | maximum[ ]retries[ ]exceeded[ ]trying[ ]to[ ]reach[ ]the[ ]store
      # Charmhub, Terraform's registry and link checkers
      | processing[ ]your[ ]request:[ ]\[(429|50[0234])\]
      | request[ ]failed[ ]after[ ]\d+[ ]attempts | 500[ ]Internal[ ]Server[ ]Error[ ]returned[ ]from
      | bad[ ]response[ ]code:[ ](429|50[0234])\b
      | lookup[ ]registry\.(terraform\.io|opentofu\.org)\b.{0,40}no[ ]such[ ]host
      | a[ ]link[ ]is[ ]unreachable[ ]for[ ]now:
      # snapd
      | unable[ ]to[ ]contact[ ]snap[ ]store | \(unexpected[ ]EOF\)
      | (unexpected[ ]HTTP[ ](status|response)[ ]code|store[ ]server[ ]returned[ ]status)
        [ ]\(?(408|429|50[0234])\b
      | Client\.Timeout[ ]exceeded | timeout[ ]awaiting[ ]response[ ]headers
      | has[ ](\S+[ ]change|changes)[ ]in[ ]progress | device[ ]not[ ]yet[ ]seeded
      | daemon[ ]is[ ]stopping[ ]to[ ]wait[ ]for[ ]socket[ ]activation
    examples:
      - "E   ConnectionRefusedError: [Errno 111] Connection refused"
      - "error: Request failed after 3 retries"
      - "ERROR connection is shut down"
      - "ERROR unable to connect to API: dial tcp: connection refused"
      - "ERROR cannot add charm: database is locked"
      - "ERROR toomanyrequests: You have reached your pull rate limit"
      - "ERROR dial tcp: lookup example.com: i/o timeout"
      - "Failed to wait for snap refreshes to complete."
      - "cause: Failed to download distribution due to network timeout."
      - "cause: error reading a body from connection"
      - "error: incomplete-download"
      - "All attempts to connect to example.com failed."
      - "npm error network aborted"
      - 'Error: Failed creating instance record: Instance is busy running a "create" operation'
      - 'error: snap "snapd" has "auto-refresh" change in progress'
then:
  - action: retry
