import http.client
import json
import os
import socket
from contextlib import closing

import pytest

from parrot._delivery.forge import Response
from parrot._delivery.hosts import GitHub, Host
from support.deliveries import FILES, Jobs
from support.github import TOKEN


@pytest.fixture
def jobs(world, mocker):
    """Jobs for a pull request that adds FILES. They reach the forge without starting gh."""

    def request(_client, method, path, body):
        with closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(world.github.config_dir / "s"))
            data = None if body is None else json.dumps(body).encode()
            connection.request(method, f"/{path}", data, {"Authorization": f"token {TOKEN}"})
            answer = connection.getresponse()
            headers = {name.lower(): value for name, value in answer.getheaders()}
            return Response(answer.status, headers, answer.read().decode())

    mocker.patch.object(GitHub, "send", request)
    world.commit({"charmcraft.yaml": "name: ports-k8s\n"})
    world.pull_request(FILES)
    return Jobs(world)


@pytest.fixture
def send(jobs):
    return jobs.send


@pytest.fixture
def forge(world):
    os.environ.update(world.env)
    return Host("https://github.com", "acme/charms", False, TOKEN, backoff=0).connect()
