"""Which failures are retried, on what the real tools print.

"Run" marks an excerpt of a tool's output against a failing server on loopback, and "Read" a line
from a tool's source or a public report. Hosts, ports, URLs and instance names are shortened.
"""

# ruff: noqa: RUF001

import os
import subprocess
import sys
import textwrap

import pytest

from parrot._base.redact import Redactor
from parrot._checks.log import read_saved
from support.flaky_index import FlakyIndex
from support.library import load_library
from support.toolshed import ROOT, clean_environment

TRANSIENT = {
    # Run: uv 0.13.15.
    "uv stall": """\
error: Failed to download `demo==1.0`
  cause: Failed to write to the distribution cache
  cause: Failed to download distribution due to network timeout. Try increasing UV_HTTP_TIMEOUT (current value: 1s).
""",
    "uv cut": """\
error: Failed to download `demo==1.0`
  cause: Failed to write to the distribution cache
  cause: error decoding response body
  cause: request or response body error
  cause: error reading a body from connection
  cause: end of file before message length reached
""",
    "uv 502": """\
error: Request failed after 3 retries in 6.7s
  cause: Failed to fetch: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
  cause: HTTP status server error (502 Bad Gateway) for url (http://127.0.0.1:8080/demo-1.0-py3-none-any.whl)
""",
    "uv 504": """\
error: Request failed after 3 retries in 5.0s
  cause: Failed to fetch: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
  cause: HTTP status server error (504 Gateway Timeout) for url (http://127.0.0.1:8080/demo-1.0-py3-none-any.whl)
""",
    # Run: uv 0.13.15 with COLUMNS=60 and UV_HTTP_RETRIES=0.
    "uv wrapped stall": """\
error: Failed to download `demo==1.0`
  cause: Failed to write to the distribution cache
  cause: Failed to download distribution due to network
         timeout. Try increasing UV_HTTP_TIMEOUT (current
         value: 1s).
""",
    "uv wrapped hangup": """\
error: Failed to download `demo==1.0`
  cause: Failed to fetch:
         http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
  cause: error sending request for url
         (http://127.0.0.1:8080/demo-1.0-py3-none-any.whl)
  cause: client error (SendRequest)
  cause: connection closed before message completed
""",
    "uv wrapped reset": """\
error: Failed to download `demo==1.0`
  cause: Failed to fetch:
         http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
  cause: error sending request for url
         (http://127.0.0.1:8080/demo-1.0-py3-none-any.whl)
  cause: client error (SendRequest)
  cause: connection error
  cause: Connection reset by peer (os error 104)
""",
    "uv wrapped closed": """\
error: Failed to fetch: http://127.0.0.1:8080/simple/demo/
  cause: error sending request for url
         (http://127.0.0.1:8080/simple/demo/)
  cause: client error (Connect)
  cause: tcp connect error
  cause: Connection refused (os error 111)
""",
    "uv wrapped silent": """\
error: Failed to fetch:
       http://127.0.0.1:8080/simple/demo/
  cause: error sending request for url
         (http://127.0.0.1:8080/simple/demo/)
  cause: operation timed out
""",
    "uv wrapped 429": """\
error: Failed to fetch:
       http://127.0.0.1:8080/simple/demo/
  cause: HTTP status client error (429
         Too Many Requests) for url
         (http://127.0.0.1:8080/simple/demo/)
""",
    "uv wrapped 503": """\
error: Failed to download `demo==1.0`
  cause: Failed to fetch:
         http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
  cause: HTTP status server error (503
         Service Unavailable) for url
         (http://127.0.0.1:8080/demo-1.0-py3-none-any.whl)
""",
    # Run: uv 0.8.22.
    "old uv stall": """\
  × Failed to download `demo==1.0`
  ├─▶ Failed to extract archive: demo-1.0-py3-none-any.whl
  ├─▶ I/O operation failed during extraction
  ╰─▶ Failed to download distribution due to network timeout. Try increasing
      UV_HTTP_TIMEOUT (current value: 1s).
""",
    "old uv cut": """\
  × Failed to download `demo==1.0`
  ├─▶ Failed to write to the distribution cache
  ├─▶ error decoding response body
  ├─▶ request or response body error
  ├─▶ error reading a body from connection
  ╰─▶ end of file before message length reached
""",
    # Run: pip 26.3.1.
    "pip index closed": """\
WARNING: Retrying (Retry(total=0, connect=None, read=None, redirect=None, status=None)) after connection broken by 'NewConnectionError("HTTPConnection(host='127.0.0.1', port=8080): Failed to establish a new connection: [Errno 111] Connection refused")': /simple/demo/
ERROR: Could not find a version that satisfies the requirement demo (from versions: none)
ERROR: No matching distribution found for demo
""",
    "pip index reset": """\
WARNING: Retrying (Retry(total=0, connect=None, read=None, redirect=None, status=None)) after connection broken by 'ConnectionResetError(104, 'Connection reset by peer')': /simple/demo/
ERROR: Could not find a version that satisfies the requirement demo (from versions: none)
ERROR: No matching distribution found for demo
""",
    "pip index silent": """\
WARNING: Retrying (Retry(total=0, connect=None, read=None, redirect=None, status=None)) after connection broken by 'ReadTimeoutError("HTTPConnectionPool(host='127.0.0.1', port=8080): Read timed out. (read timeout=1.0)")': /simple/demo/
ERROR: Could not find a version that satisfies the requirement demo (from versions: none)
ERROR: No matching distribution found for demo
""",
    "pip index cut": "ERROR: Could not install packages due to an OSError: ('Connection broken: IncompleteRead(71 bytes read, 72 more expected)', IncompleteRead(71 bytes read, 72 more expected))",
    "pip cut": """\
error: incomplete-download
× Download failed after 6 attempts because not enough bytes were received (25 kB/50 kB)
╰─> URL: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
""",
    "pip reset": """\
error: connection-failed
× Failed to connect to 127.0.0.1 while fetching http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
╰─> the connection was closed without a reply from the server.
""",
    "pip silent": """\
error: connection-timeout
× Unable to fetch http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
╰─> 127.0.0.1 didn't respond within 1.0 seconds
""",
    "pip 429": "ERROR: Could not install requirement demo from http://127.0.0.1:8080/demo-1.0-py3-none-any.whl because of HTTP error 429 Client Error: Too Many Requests for url: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl for URL http://127.0.0.1:8080/demo-1.0-py3-none-any.whl (from http://127.0.0.1:8080/simple/demo/)",
    "pip 502": "ERROR: Could not install packages due to an OSError: HTTPConnectionPool(host='127.0.0.1', port=8080): Max retries exceeded with url: /demo-1.0-py3-none-any.whl (Caused by ResponseError('too many 502 error responses'))",
    "pip 503": "ERROR: Could not install packages due to an OSError: HTTPConnectionPool(host='127.0.0.1', port=8080): Max retries exceeded with url: /demo-1.0-py3-none-any.whl (Caused by ResponseError('too many 503 error responses'))",
    "pip 504": "ERROR: Could not install requirement demo from http://127.0.0.1:8080/demo-1.0-py3-none-any.whl because of HTTP error 504 Server Error: Gateway Timeout for url: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl for URL http://127.0.0.1:8080/demo-1.0-py3-none-any.whl (from http://127.0.0.1:8080/simple/demo/)",
    # Run: pip 25.0.1.
    "old pip hangup": "ERROR: Could not install packages due to an OSError: HTTPConnectionPool(host='127.0.0.1', port=8080): Max retries exceeded with url: /demo-1.0-py3-none-any.whl (Caused by ProtocolError('Connection aborted.', RemoteDisconnected('Remote end closed connection without response')))",
    "old pip stall": "pip._vendor.urllib3.exceptions.ReadTimeoutError: HTTPConnectionPool(host='127.0.0.1', port=8080): Read timed out.",
    # Run: poetry 2.5.3, while it resolves and then from a lock file.
    "poetry closed": """\

All attempts to connect to 127.0.0.1:8080 failed.
""",
    "poetry stall": """\

HTTPConnectionPool(host='127.0.0.1', port=8080): Read timed out.
""",
    "poetry cut": """\

('Connection broken: IncompleteRead(25298 bytes read, 25299 more expected)', IncompleteRead(25298 bytes read, 25299 more expected))
""",
    "poetry 429": """\

429 Client Error: Too Many Requests for url: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
""",
    "poetry 502": """\

502 Server Error: Bad Gateway for url: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
""",
    "poetry locked reset": """\

  - Installing demo (1.0)

    | All attempts to connect to 127.0.0.1:8080 failed.
    |
    | Probable Causes:
""",
    "poetry locked 503": """\

  - Installing demo (1.0)

  HTTPError

  503 Server Error: Service Unavailable for url: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl

Cannot install demo.
""",
    "poetry locked stall": """\

  - Installing demo (1.0)

  TimeoutError

  timed out

The following error occurred when trying to handle this error:

  ReadTimeoutError

  HTTPConnectionPool(host='127.0.0.1', port=8080): Read timed out.
""",
    "poetry locked cut": """\

  - Installing demo (1.0)

  IncompleteRead

  IncompleteRead(25298 bytes read, 25299 more expected)

The following error occurred when trying to handle this error:

  ProtocolError

  ('Connection broken: IncompleteRead(25298 bytes read, 25299 more expected)', IncompleteRead(25298 bytes read, 25299 more expected))

The following error occurred when trying to handle this error:

  ChunkedEncodingError

  ('Connection broken: IncompleteRead(25298 bytes read, 25299 more expected)', IncompleteRead(25298 bytes read, 25299 more expected))

Cannot install demo.
""",
    # Run: npm 12.2.3.
    "npm closed": """\
npm error code ECONNREFUSED
npm error syscall connect
npm error errno ECONNREFUSED
npm error FetchError: request to http://127.0.0.1:8080/simple/pyright failed, reason: connect ECONNREFUSED 127.0.0.1:8080
""",
    "npm silent": """\
npm error code FETCH_ERROR
npm error errno FETCH_ERROR
npm error network timeout at: http://127.0.0.1:8080/simple/pyright
""",
    "npm stall": """\
npm error code EIDLETIMEOUT
npm error Idle timeout reached for host `127.0.0.1:8080`
""",
    "npm reset": """\
npm error code ECONNRESET
npm error syscall read
npm error errno ECONNRESET
npm error network request to http://127.0.0.1:8080/simple/pyright/-/pyright-1.1.400.tgz failed, reason: read ECONNRESET
""",
    "npm hangup": """\
npm error code ECONNRESET
npm error errno ECONNRESET
npm error network request to http://127.0.0.1:8080/simple/pyright/-/pyright-1.1.400.tgz failed, reason: socket hang up
npm error network This is a problem related to network connectivity.
""",
    "npm 429": """\
npm error code E429
npm error 429 Too Many Requests - GET http://127.0.0.1:8080/simple/pyright/-/pyright-1.1.400.tgz
""",
    "npm 502": """\
npm error code E502
npm error 502 Bad Gateway - GET http://127.0.0.1:8080/simple/pyright/-/pyright-1.1.400.tgz
""",
    "npm 503": """\
npm error code E503
npm error 503 Service Unavailable - GET http://127.0.0.1:8080/simple/pyright/-/pyright-1.1.400.tgz
""",
    "npm 504": """\
npm error code E504
npm error 504 Gateway Timeout - GET http://127.0.0.1:8080/simple/pyright/-/pyright-1.1.400.tgz
""",
    # Run: pyright 1.1.414, with npm 11.19.1 or nodeenv 1.12.0.
    "pyright npm cut": """\
npm error code ECONNRESET
npm error network aborted
npm error network This is a problem related to network connectivity.
""",
    "nodeenv index closed": """\
Error: cannot download http://127.0.0.1:8080/simple/index.json: [Errno 111] Connection refused
RuntimeError: nodeenv failed; for more reliable node.js binaries try `pip install pyright[nodejs]`
""",
    "nodeenv index cut": """\
http.client.IncompleteRead: IncompleteRead(30 bytes read, 30 more expected)
RuntimeError: nodeenv failed; for more reliable node.js binaries try `pip install pyright[nodejs]`
""",
    "nodeenv index 503": """\
urllib.error.HTTPError: HTTP Error 503: Service Unavailable
RuntimeError: nodeenv failed; for more reliable node.js binaries try `pip install pyright[nodejs]`
""",
    "nodeenv stall": "Error: cannot download http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz: timed out",
    "nodeenv cut": "Error: cannot download http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz: IncompleteRead(25157 bytes read, 25158 more expected)",
    "nodeenv reset": "Error: cannot download http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz: [Errno 104] Connection reset by peer",
    "nodeenv hangup": "Error: cannot download http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz: Remote end closed connection without response",
    "nodeenv 429": "Error: cannot download http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz: HTTP 429 Too Many Requests",
    "nodeenv 502": "Error: cannot download http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz: HTTP 502 Bad Gateway",
    "nodeenv 504": "Error: cannot download http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz: HTTP 504 Gateway Timeout",
    # Read: LXD's lxd/instance/operationlock/operationlock.go, as reported to canonical/charmcraft.
    "lxd busy": 'Error: Failed creating instance record: Instance is busy running a "create" operation',
    "charmcraft 2 busy": "charmcraft internal error: LXDError(brief=\"Failed to copy instance 'local:a' to 'local:b'.\", details='* Command that failed: \\'lxc --project charmcraft copy local:a local:b\\'\\n* Command exit code: 1\\n* Command standard error output: b\\'Error: Failed creating instance record: Instance is busy running a \"create\" operation\\\\n\\'', resolution=None)",
    # Read: the LXD daemon's source. The prefix is lxc's.
    "lxd stopping": "Error: LXD is shutting down",
    # Read: reports to canonical/lxd and canonical/ubuntu-pro-client of LXD's snap being refreshed.
    "lxd exec": "Error: websocket: close 1006 (abnormal closure): unexpected EOF",
    "lxd socket": 'RuntimeError: Failure (rc=1): Error: Get "http://unix.socket/1.0": EOF',
    # Read: craft-providers 3.8.2, base.py and lxd/lxc.py.
    "craft network": "Timed out waiting for networking to be ready.",
    "craft instance": "Timed out waiting for instance to be ready.",
    "craft refresh": "Failed to wait for snap refreshes to complete.",
    # Read: a log of charmcraft 3.5.3, reported to canonical/charmcraft.
    "craft snapd": "2026-05-25 04:17:43.036 * Command standard error output: b'error: daemon is stopping to wait for socket activation\\n'",
    # Read: snapd's store/errors.go, with the status reported to paranext/paranext-core.
    "snap 502": """\
error: cannot perform the following tasks:
- Download snap "snapcraft" (17614) from channel "8.x/stable" (received an unexpected http response code (502) when trying to download https://example.com/a.snap)
""",
    # Read: reports to stub42/layer-snap, neovim/neovim-snap, ubuntu-mate/ubuntu-mate-welcome-legacy
    # and canonical/inference-snaps, in that order.
    "snap cut": """\
error: cannot perform the following tasks:
- Download snap "core" (1577) from channel "stable" (unexpected EOF)
""",
    "snap silent": """\
error: cannot perform the following tasks:
- Download snap "snapd" (26382) from channel "stable" (Get "https://example.com/a.snap": net/http: timeout awaiting response headers)
""",
    "snap timeout": """\
error: cannot perform the following tasks:
- Fetch and check assertions for snap "ubuntu-mate-welcome" (221) (Get https://example.com/a: net/http: request canceled (Client.Timeout exceeded while awaiting headers))
""",
    "snapctl busy": 'error: snapctl: snap "gemma4" has changes in progress',
    # Read: snap's output, as public repositories quote it in their notes and scripts.
    "snap wrapped 408": """\
error: cannot install "openstack": cannot query the store for
       updates: got unexpected HTTP status code 408 via POST to
       "https://example.com/v2/snaps/refresh"
""",
    "snap store": "error: unable to contact snap store",
    "snap busy": 'error: snap "snapd" has "auto-refresh" change in progress',
    "snap seeding": "error: too early for operation, device not yet seeded or device model not acknowledged",
    # Read: snapd's tests of its store client. The prefix is snap's.
    "snap 500": "error: cannot get snap access permission from store: store server returned status 500",
    # Read: the forms of Terraform, craft-store, Sphinx and lychee.
    "terraform's registry stalls": """\
\u2577
\u2502 Error: Failed to query available provider packages
\u2502
\u2502 Could not retrieve the list of available versions for provider juju/juju: could not
\u2502 connect to example.com: net/http: request canceled while waiting for connection (Client.Timeout
\u2502 exceeded while awaiting headers)
\u2575
""",
    "terraform's download fails": """\
Error: Failed to install provider

Error while installing juju/juju v1.0.0: the request failed after 2
attempts, please try again later
""",
    "charmhub 500": "Issue encountered while processing your request: [500] Internal Server Error.",
    "charmhub is away": "Maximum retries exceeded trying to reach the store.",
    "sphinx timeout": "(index: line    4) timeout   https://example.com/a - Read timed out.",
    "sphinx 503": "index.md:4: [broken] https://example.com/a: 503 Server Error: Busy for url: a",
    "lychee 429": "     [429] https://example.com/a | Rejected status code: Too Many Requests",
    "lychee timeout": "[TIMEOUT] https://example.com/a | Timeout",
}
NOT_TRANSIENT = {
    "a dead link beside a busy one": """\
[429] https://example.com/a | Too Many Requests
[404] https://example.com/b | Not Found
""",
    "a dead link about timeouts": (
        "(timeout: line 4) broken    https://example.com/timeout - 404 Client Error: Not Found"
    ),
    "a provider's version that does not exist": """\
Error: Failed to query available provider packages

Could not retrieve the list of available versions for provider juju/juju: no
available releases match the given constraints 99.0.0

The next command says: connection refused
""",
    "charmhub 404": "Issue encountered while processing your request: [404] Not Found.",
    # Run: uv 0.13.15; the recovery with -v.
    "uv 404": """\
error: Failed to download `demo==1.0`
  cause: Failed to fetch:
         http://127.0.0.1:8080/demo-1.0-py3-none-any.whl
  cause: HTTP status client error (404 Not Found) for url
         (http://127.0.0.1:8080/demo-1.0-py3-none-any.whl)
""",
    "uv unknown": """\
error: No solution found when resolving dependencies
  cause: Because demo was not found in the package registry
         and you require demo, we can conclude that your
         requirements are unsatisfiable.
""",
    "uv 401": """\
error: No solution found when resolving dependencies
  cause: Because demo was not found in the package registry and you require demo, we can conclude that your requirements are unsatisfiable.

hint: An index URL (http://127.0.0.1:8080/simple) could not be queried due to a lack of valid authentication credentials (401 Unauthorized)
""",
    "uv conflict": """\
error: No solution found when resolving dependencies
  cause: Because you require demo>1 and demo<1, we can conclude that your requirements are unsatisfiable.
""",
    "uv hash": """\
error: Failed to download `demo==1.0`
  cause: Hash mismatch for `demo==1.0`

         Expected:
           sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855

         Computed:
           sha256:2fa3dc6eea75d4bdf7480f9e1d4206e590d6e48a4ac47fda4f2ee0883af83978
""",
    "uv recovered": """\
DEBUG Transient request failure for `http://127.0.0.1:8080/simple/demo/`, retrying: error sending request for url (http://127.0.0.1:8080/simple/demo/)
  Caused by: client error (SendRequest)
  Caused by: connection error
  Caused by: Connection reset by peer (os error 104)
""",
    # Run: pip 26.3.1. It words a 429 or a 503 from the index just as it does an unknown project.
    "pip 404": """\
  ERROR: HTTP error 404 while getting http://127.0.0.1:8080/demo-1.0-py3-none-any.whl (from http://127.0.0.1:8080/simple/demo/)
ERROR: Could not install requirement demo from http://127.0.0.1:8080/demo-1.0-py3-none-any.whl because of HTTP error 404 Client Error: Not Found for url: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl for URL http://127.0.0.1:8080/demo-1.0-py3-none-any.whl (from http://127.0.0.1:8080/simple/demo/)
""",
    "pip unknown": """\
ERROR: Could not find a version that satisfies the requirement demo (from versions: none)
ERROR: No matching distribution found for demo
""",
    "pip conflict": """\
ERROR: Could not find a version that satisfies the requirement demo>1 (from versions: 1.0)
ERROR: No matching distribution found for demo>1
""",
    "pip hash": """\
ERROR: THESE PACKAGES DO NOT MATCH THE HASHES FROM THE REQUIREMENTS FILE. If you have updated the package versions, please update the hashes. Otherwise, examine the package contents carefully; someone may have tampered with them.
        Expected sha256 e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
             Got        2fa3dc6eea75d4bdf7480f9e1d4206e590d6e48a4ac47fda4f2ee0883af83978
""",
    "pip recovered": """\
WARNING: Retrying (Retry(total=0, connect=None, read=None, redirect=None, status=None)) after connection broken by 'ConnectionResetError(104, 'Connection reset by peer')': /simple/demo/
Successfully installed demo-1.0
""",
    # Run: poetry 2.5.3.
    "poetry 404": """\

  - Installing demo (1.0)

  HTTPError

  404 Client Error: Not Found for url: http://127.0.0.1:8080/demo-1.0-py3-none-any.whl

Cannot install demo.
""",
    "poetry 401": """\
Source (index): Authorization error accessing http://127.0.0.1:8080/simple/demo/

Because non-package-mode depends on demo (*) which doesn't match any versions, version solving failed.
""",
    "poetry conflict": """\

Because non-package-mode depends on demo (>1) which doesn't match any versions, version solving failed.
""",
    "poetry hash": """\

  - Installing demo (1.0)

  RuntimeError

  Hash for demo (1.0) from archive demo-1.0-py3-none-any.whl not found in known hashes (was: sha256:2fa3dc6eea75d4bdf7480f9e1d4206e590d6e48a4ac47fda4f2ee0883af83978)

Cannot install demo.
""",
    # Run: npm 12.2.3.
    "npm 404": """\
npm error code E404
npm error 404 Not Found - GET http://127.0.0.1:8080/simple/pyright
""",
    "npm 401": """\
npm error code E401
npm error 401 Unauthorized - GET http://127.0.0.1:8080/simple/pyright
""",
    "npm hash": "npm error code EINTEGRITY",
    # Run: pyright 1.1.414 with nodeenv 1.12.0. The last is the warning of one failed attempt.
    "nodeenv 404": """\
Error: cannot download http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz: HTTP 404 Not Found
Error: there is no prebuilt node.js 24.1.0 for linux-x86_64
Error: check "nodeenv --list" for the available versions, or build from source with --source
RuntimeError: nodeenv failed; for more reliable node.js binaries try `pip install pyright[nodejs]`
""",
    "nodeenv 401": """\
urllib.error.HTTPError: HTTP Error 401: Unauthorized
RuntimeError: nodeenv failed; for more reliable node.js binaries try `pip install pyright[nodejs]`
""",
    "nodeenv recovered": "Incomplete read while reading from http://127.0.0.1:8080/simple/v24.1.0/node-v24.1.0-linux-x64.tar.gz - [Errno 104] Connection reset by peer",
    # Read: reports to the Snap Store's website, canonical/lxd and canonical/concierge, in that order.
    "no snapd": "error: cannot communicate with server: Post http://localhost/v2/snaps/core: dial unix /run/snapd.socket: connect: no such file or directory",
    "snap service": """\
error: cannot perform the following tasks:
- Start snap "lxd" (8411) services ([start snap.lxd.activate.service] failed with exit status 1: Job for snap.lxd.activate.service failed because the control process exited with error code.
""",
    "concierge": 'time=2024-11-18T20:55:23.847Z level=ERROR msg="Failed to configure machine" error="failed to install LXD: failed to install snap: command failed: exit status 1"',
}
LINT_FAILURE = (
    "src/a.py:1:1: F401 `os` imported but unused\nlint: exit 1 (0.1 seconds) c> ruff check\n"
)


@pytest.fixture(scope="module")
def rule():
    return load_library().rules["transient_retry"].spec


@pytest.fixture
def parsed(tmp_path):
    def parse(text):
        (tmp_path / "log").write_text(text, encoding="utf-8")
        return read_saved(tmp_path / "log", tmp_path, Redactor())

    return parse


@pytest.fixture
def is_retried(rule, parsed):
    return lambda text: isinstance(rule.match(parsed(text).facts()), dict)


@pytest.mark.parametrize("name", TRANSIENT)
def test_a_transient_failure_is_retried(is_retried, name):
    assert is_retried(TRANSIENT[name])


@pytest.mark.parametrize("name", NOT_TRANSIENT)
def test_a_lasting_failure_or_a_recovery_is_not(is_retried, name):
    assert not is_retried(f"{NOT_TRANSIENT[name]}\n{LINT_FAILURE}")


@pytest.mark.parametrize(
    ("text", "is_transient"),
    [
        ("E   jubilant._juju.CLIError: Command failed\nE   ERROR connection is shut down", True),
        ("error: Request failed after 3 retries", True),
        ("  Caused by: operation timed out", True),
        ("httpx.ConnectError: [Errno -3] Temporary failure in name resolution", True),
        ("E   TimeoutError: wait timed out after 180s\nE   current='waiting'", True),
        (
            "E   TimeoutError: wait timed out after 180s\nE   message='hook failed: \"install\"'",
            False,
        ),
        ("E   TimeoutError: wait timed out after 180s\nE   StatusInfo(current='blocked')", False),
        ("ops.pebble.ConnectionError: Cannot connect to Pebble", False),
        ("ops.pebble.ConnectionError: Could not connect to Pebble: socket not found", False),
        ("E   websockets.exceptions.ConnectionClosedError: no close frame received", True),
        ("tests/test_a.py::test_connection_refused FAILED", False),
        ('>       raise TimeoutError("connection refused")', False),
        ("E   AssertionError: assert 'connection refused' == 'ok'", False),
        ("ERROR    charm:charm.py:12 connection refused, will retry", False),
        ("src/a.py:1:1: F821 Undefined name `TimeoutError: x`", False),
    ],
)
def test_only_real_error_lines_are_transient(is_retried, text, is_transient):
    assert is_retried(text) is is_transient


@pytest.mark.parametrize(
    "quote", ["E   AssertionError: {}", "WARNING  charm:charm.py:12 {}", '>       log("{}")']
)
def test_a_quoted_failure_is_not_retried(is_retried, quote):
    lines = "\n".join(TRANSIENT.values()).splitlines()
    assert not is_retried("\n".join(map(quote.format, lines)))


@pytest.mark.parametrize("name", ["poetry 502", "snap cut"])
def test_a_line_with_no_prefix_needs_the_line_above_it(is_retried, name):
    assert not is_retried(f"--- Captured stdout call ---\n{TRANSIENT[name].splitlines()[-1]}")


# The second margin is from craft-parts 2.38.2, errors.py.
@pytest.mark.parametrize("margin", ["E           ", ":: "])
@pytest.mark.parametrize(
    "name", ["uv wrapped stall", "pip index closed", "snap wrapped 408", "snap cut"]
)
def test_a_failure_is_seen_behind_the_margin_of_pytest_or_charmcraft(is_retried, name, margin):
    assert is_retried(textwrap.indent(TRANSIENT[name], margin))


def test_a_failure_is_seen_as_craft_providers_and_concierge_pass_it_on(is_retried, parsed):
    """By the formats in craft_providers/errors.py and concierge's internal/system/util.go."""
    stderr, last = TRANSIENT["snap wrapped 408"], NOT_TRANSIENT["concierge"]
    assert is_retried(f"* Command standard error output: {stderr.encode()!r}")
    assert is_retried(f"Command: snap install openstack\nOutput:\n{stderr}{last}")
    assert parsed(last).error_lines == (last,)


def test_a_wrapped_message_is_one_error_line(parsed):
    assert (
        parsed(TRANSIENT["uv wrapped stall"]).error_lines
        == parsed(TRANSIENT["uv stall"]).error_lines
    )


def test_a_real_failure_after_a_recovery_is_retried(is_retried):
    assert is_retried(NOT_TRANSIENT["uv recovered"] + TRANSIENT["uv cut"])


def test_pips_warning_counts_only_if_it_gave_up_on_that_project(is_retried):
    warning = TRANSIENT["pip index reset"].splitlines()[0] + "\n"
    unknown = NOT_TRANSIENT["pip unknown"]
    assert is_retried(warning.replace("demo", "a-b") + unknown.replace("demo", "A_b[c]>=1"))
    assert not is_retried(warning + unknown.replace("demo", "other"))
    assert not is_retried(warning.replace("total=0", "total=4") + unknown)
    assert not is_retried(warning + NOT_TRANSIENT["pip conflict"])


def test_error_lines_are_bounded(parsed):
    lines = parsed(
        "error: a\n" + "       b\n" * 5000 + "".join(f"error: {n}\n" for n in range(500))
    ).error_lines
    assert len(lines) == 100 and len(lines[0]) < 2100


def test_an_installer_that_fails_once_makes_the_check_flaky(world):
    marker = world.folder / "failed"
    script = f"test -e {marker} || {{ touch {marker}; cat error.txt >&2; false; }}\n"
    ini = world.tox_ini().partition("[testenv:lint]")[0] + "[testenv:lint]\ncommands = sh once.sh\n"
    world.seed({"tox.ini": ini, "once.sh": script, "error.txt": TRANSIENT["uv stall"]})
    assert world.parrot("lint").outcome == (0, "flaky")


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    argv = ["uv", "pip", "install", "-q", "--compile-bytecode", "--target", folder, "pip", "uv"]
    subprocess.run(argv, cwd=ROOT, env=clean_environment(), check=True)
    return folder


@pytest.fixture
def index():
    server = FlakyIndex()
    yield server
    server.close()


def install(argv, folder, **env):
    """With none of this machine's settings, so that the one index is all that the tool knows."""
    return subprocess.run(
        [*argv, "--target", "target", "demo"],
        cwd=folder,
        env={"HOME": str(folder), "LANG": "C.UTF-8", "COLUMNS": "60"} | env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("target", "fault", "is_transient"),
    [
        ("page", "closed", True),
        ("page", "429", True),
        ("file", "stall", True),
        ("file", "cut", True),
        ("file", "hangup", True),
        ("file", "hash", False),
        ("page", "once", False),
    ],
)
def test_todays_uv(tmp_path, index, is_retried, tools, target, fault, is_transient):
    recovers = fault == "once"
    argv = [tools / "bin/uv", "pip", "install", "--no-config", "--python", sys.executable]
    done = install(
        [*argv, "--default-index", index.url(target, fault), *(["-v"] if recovers else [])],
        tmp_path,
        UV_HTTP_RETRIES="1" if recovers else "0",
        UV_HTTP_TIMEOUT="1" if fault == "stall" else "60",
    )
    assert (done.returncode == 0) is recovers, done.stdout
    assert is_retried(done.stdout) is is_transient, done.stdout


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("target", "fault", "is_transient"),
    [
        ("page", "closed", True),
        ("file", "cut", True),
        ("file", "reset", True),
        ("page", "once", False),
    ],
)
def test_todays_pip(tmp_path, index, is_retried, tools, target, fault, is_transient):
    argv = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--retries=1"]
    done = install(
        [*argv, "--index-url", index.url(target, fault)],
        tmp_path,
        PYTHONPATH=str(tools),
        PIP_CONFIG_FILE=os.devnull,
    )
    assert (done.returncode == 0) is (fault == "once"), done.stdout
    assert is_retried(done.stdout) is is_transient, done.stdout
