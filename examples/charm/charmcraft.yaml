name: greeter-k8s
type: charm
title: Greeter
summary: Serves a greeting over HTTP
description: The small charm that parrot's demo, tests and benchmark break and heal.

base: ubuntu@24.04
platforms:
  amd64:

parts:
  charm:
    plugin: uv
    source: .
    build-snaps: [astral-uv]

containers:
  greeter:
    resource: greeter-image

resources:
  greeter-image:
    type: oci-image
    description: An image with http-echo at /http-echo
    upstream-source: hashicorp/http-echo:1.0

config:
  options:
    greeting:
      type: string
      default: Hello
      description: What to answer.
    port:
      type: int
      default: 8080
      description: The port to listen on.
