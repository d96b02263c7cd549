"""A strict stand-in for `gh api`, which sends the request to the socket in gh's config.

It takes only the command line that parrot uses. A matrix test holds it to the real gh.
"""

import _socket
import os
import sys

# ruff: noqa: PTH123 (importing pathlib would double the cost of a call)


def main():
    allows_escapes = sys.argv[-1] == "--allow-escape-sequences"
    match sys.argv[1 : len(sys.argv) - allows_escapes]:
        case ["api", "--include", "--method", method, path]:
            body = b""
        case ["api", "--include", "--method", method, path, "--input", name]:
            with open(name, "rb") as file:
                body = file.read()
        case _:
            sys.exit(f"unexpected arguments for gh: {sys.argv[1:]}")
    is_enterprise = os.environ.get("GH_HOST", "github.com") != "github.com"
    kind = "ENTERPRISE_TOKEN" if is_enterprise else "TOKEN"
    token = os.environ.get(f"GH_{kind}") or os.environ.get(f"GITHUB_{kind}")
    if not token:
        print("To get started with GitHub CLI, please run:  gh auth login", file=sys.stderr)
        sys.exit(4)
    if is_enterprise:
        path = "api/graphql" if path == "graphql" else f"api/v3/{path}"
    head = f"{method} /{path} HTTP/1.0\r\nAuthorization: token {token}\r\n"
    answer = exchange(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    if not answer:
        sys.exit(f'{method.title()} "{path}": EOF')
    if answer.split()[1] == b"302":
        address = answer.partition(b"\nLocation: https://")[2].split()[0]
        answer = exchange(b"GET /%b HTTP/1.0\r\n\r\n" % address.partition(b"/")[2])
    if b"\x1b" in answer and not allows_escapes:
        sys.stdout.buffer.write(answer.partition(b"\r\n\r\n")[0] + b"\r\n\r\n")
        sys.exit("the response contains terminal escape sequences")
    sys.stdout.buffer.write(answer)
    status = int(answer.split()[1])
    if status >= 300:
        sys.exit(f"gh: HTTP {status}")


def exchange(request):
    with open(f"{os.environ['GH_CONFIG_DIR']}/config.yml") as config:
        address = config.read().partition("http_unix_socket: ")[2].strip()
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(address)
        server.sendall(request)
        return b"".join(iter(lambda: server.recv(2**16), b""))
    except OSError as error:
        sys.exit(f"dial unix {address}: {error}")


main()
