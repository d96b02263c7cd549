# The worker runs as root and heals as nobody, so everything is installed where all can read it.
FROM python:3.12

RUN apt-get update \
    && apt-get install --yes --no-install-recommends gh \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv

COPY . /opt/source
RUN export UV_TOOL_DIR=/opt/tools UV_TOOL_BIN_DIR=/usr/local/bin UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 \
    && uv tool install '/opt/source[worker]' \
    && uv tool install aider-chat==0.86.2

WORKDIR /srv
ENTRYPOINT ["parrot"]
