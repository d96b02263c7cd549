"""Serve the stand-ins for juju, charmcraft and lxc from the test's process, with one state.

A run calls juju dozens of times, and a shell starts in a tenth of Python's time.
"""

import socket
import threading
import traceback
from contextlib import suppress

from support.cloud_fakes.fake_charmcraft import charmcraft, lxc
from support.cloud_fakes.fake_juju import juju

PROGRAMS = {"juju": juju, "charmcraft": charmcraft, "lxc": lxc}
_CLIENT = """\
#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/{port}
printf '%s\\0' $(($# + 3)) {program} "$PWD" "${{GITHUB_TOKEN+set}}" "$@" >&3
for part in code stdout stderr; do IFS= read -rd '' $part <&3; done
printf %s "$stdout"
printf %s "$stderr" >&2
exit $code
"""


class CloudServer:
    def __init__(self, state):
        self.state = state
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._is_closed = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def script(self, program):
        """Return the text of a program that passes its arguments to this server."""
        return _CLIENT.format(port=self._listener.getsockname()[1], program=program)

    def close(self):
        self._is_closed = True
        with self._listener, socket.create_connection(self._listener.getsockname()):
            self._thread.join()

    def _serve(self):
        while not self._is_closed:
            client, _ = self._listener.accept()
            with client, suppress(OSError):  # Parrot may have ended the client.
                request = None if self._is_closed else _read_words(client)
                if request:
                    client.sendall("".join(f"{each}\0" for each in self._run(*request)).encode())

    def _run(self, program, cwd, token, *args):
        """Return the exit code and both streams. Exit code 2 is for a misuse of the program."""
        call = " ".join([program, *args])
        self.state["calls"].append(call)
        self.state.update(cwd=cwd, stderr="")
        try:
            assert not token, "GITHUB_TOKEN was passed on"
            printed = PROGRAMS[program](self.state, list(args))
            return 0, "" if printed is None else f"{printed}\n", self.state["stderr"]
        except SystemExit as stop:
            code, error = stop.code, getattr(stop, "stderr", "")
        except Exception:
            code, error = 2, traceback.format_exc()
        if code == 2:
            self.state["misuse"].append(f"{call}\n{error}")
        return code, "", error


def _read_words(client):
    """Return the words that follow their own count, or None if the client goes first."""
    received = b""
    while data := client.recv(2**16):
        received += data
        fields = received.split(b"\0")[:-1]
        if fields and len(fields) > int(fields[0]):
            return [field.decode() for field in fields[1:]]
    return None
