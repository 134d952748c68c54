# PostgreSQL in place of SQLite: docker compose -f docker-compose.yml -f deploy/compose/postgresql.yml up -d
x-client: &client
  environment:
    SOUVERAINE_STORE__URL: postgresql://souveraine@postgres/souveraine
    PGPASSFILE: /secrets/pgpass
  volumes: [secrets:/secrets:ro]
  depends_on:
    postgres: { condition: service_healthy }

services:
  first-key: *client
  cli: *client
  gateway: *client
  turn: *client
  n1: *client
  n25: *client
  n100: *client
  bifrost: *client

  postgres:
    image: ${POSTGRES_IMAGE:-docker.io/library/postgres:17-bookworm}
    environment:
      POSTGRES_USER: souveraine
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes: [secrets:/secrets:ro, postgres:/var/lib/postgresql/data]
    security_opt: [no-new-privileges]
    shm_size: 128m
    restart: unless-stopped
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      # Over TCP, since the server that fills a new volume listens only on its socket.
      test: [CMD, pg_isready, --quiet, --host, 127.0.0.1, --username, souveraine]
      interval: 5s
      start_period: 2m

volumes:
  postgres:
