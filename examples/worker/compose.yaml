# The queue and two workers. See docs/how-to/run-a-worker.md.
name: parrot

services:
  database:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: parrot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes:
      - queue:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=parrot]
      interval: 5s

  worker:
    build:
      context: ../..
      dockerfile: examples/worker/Dockerfile
    command: [worker, --deliver, "${PARROT_DELIVER:-patch}"]
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    deploy:
      replicas: 2
    depends_on:
      database:
        condition: service_healthy
    environment:
      PARROT_DATABASE_URL: postgresql://parrot:${POSTGRES_PASSWORD}@database/parrot
      PARROT_ALLOWED_REPOS: ${PARROT_ALLOWED_REPOS:?name the repositories that may be cloned}
      # Each of these is passed on if you have set it.
      PARROT_FORGE_URL:
      GITHUB_TOKEN:
      GITEA_TOKEN:
      PARROT_AGENT:
      PARROT_LLM:
      PARROT_SANDBOX:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      OLLAMA_BASE_URL:

volumes:
  queue:
