# docker compose up -d --wait
# docker compose exec gateway souveraine link
#
# Settings go in a .env file beside this one, or in /data/config.toml. docs/guide/deploying.md has the rest.
name: souveraine

x-confined: &confined
  user: "10001:10001"
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-environment: &environment
  SOUVERAINE_CLUSTER__NATS_URL: nats://nats:4222
  SOUVERAINE_CLUSTER__REDIS_URL: redis://redis:6379
  SOUVERAINE_CLUSTER__BIFROST_ADDRESS: bifrost:8284
  SOUVERAINE_CLUSTER__MEMFS_ADDRESSES: '["memfs:8285"]'
  SOUVERAINE_BIFROST__API_KEY: "" # Keeps the one in .env from all but bifrost.
  # These are also taken from the shell.
  SOUVERAINE_BIFROST__BASE_URL:
  SOUVERAINE_BIFROST__DEFAULT_MODEL:
  SOUVERAINE_MEMFS__EMBEDDING:
  SOUVERAINE_STARTER__ENABLED:
  SOUVERAINE_STARTER__MODEL:
  TZ:

x-as-operator: &as-operator
  SOUVERAINE_CLUSTER__SECRET_FILE: /data/secrets/operator

x-with-provider-key: &with-provider-key
  SOUVERAINE_BIFROST__API_KEY: ${SOUVERAINE_BIFROST__API_KEY:-}

x-souveraine: &souveraine
  <<: *confined
  image: ${SOUVERAINE_IMAGE:-souveraine:local}
  pull_policy: never
  env_file: [{ path: .env, required: false }]
  environment: *environment
  extra_hosts: ["host.docker.internal:${HOST_GATEWAY:-host-gateway}"]
  volumes: [data:/data, cache:/cache]

x-health: &health
  test: [CMD, curl, -fsS, --noproxy, "*", http://127.0.0.1:9283/ready]
  interval: 5s
  timeout: 4s
  # The first start may have to download the starter model.
  start_period: 2h

x-service: &service
  <<: *souveraine
  healthcheck: *health
  stop_grace_period: 30s
  depends_on:
    first-key: { condition: service_completed_successfully }
    nats: { condition: service_started }
    redis: { condition: service_started }
    memfs: { condition: service_started }
    bifrost: { condition: service_started }

x-after-secrets: &after-secrets
  secrets: { condition: service_completed_successfully }

services:
  secrets:
    <<: *souveraine
    build:
      context: .
      args: [BASE_IMAGE]
    entrypoint: [python, -m, souveraine_cli.first_start, secrets, /secrets, /nats]
    volumes:
      - data:/data
      - secrets:/secrets
      - nats:/nats # A new volume takes its owner from this image, and NATS's has no such folder.
      # Each service mounts its own over /data/secrets, and so sees only those that it needs.
      - secrets-gateway:/secrets/gateway
      - secrets-turn:/secrets/turn
      - secrets-n1:/secrets/n1
      - secrets-n25:/secrets/n25
      - secrets-n100:/secrets/n100
      - secrets-memfs:/secrets/memfs
      - secrets-bifrost:/secrets/bifrost
      - secrets-nats:/secrets/nats
      - secrets-redis:/secrets/redis
    restart: "no"

  first-key:
    <<: *souveraine
    entrypoint: [python, -m, souveraine_cli.first_start, key]
    depends_on: *after-secrets
    restart: "no"

  gateway:
    <<: *service
    command: [serve, gateway]
    environment: { <<: [*as-operator, *environment] }
    volumes: [data:/data, cache:/cache, secrets-gateway:/data/secrets:ro]
    ports: ["${SOUVERAINE_PUBLISH:-8283}:8283"]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --noproxy, "*", http://127.0.0.1:8283/v1/health/]

  turn:
    <<: *service
    command: [serve, turn]
    volumes: [data:/data, cache:/cache, secrets-turn:/data/secrets:ro]

  n1:
    <<: *service
    command: [serve, n1]
    volumes: [data:/data, cache:/cache, secrets-n1:/data/secrets:ro]

  n25:
    <<: *service
    command: [serve, n25]
    volumes: [data:/data, cache:/cache, secrets-n25:/data/secrets:ro]

  n100:
    <<: *service
    command: [serve, n100]
    volumes: [data:/data, cache:/cache, secrets-n100:/data/secrets:ro]

  memfs:
    <<: *service
    command: [serve, memfs]
    volumes: [data:/data, cache:/cache, secrets-memfs:/data/secrets:ro]
    depends_on: *after-secrets

  bifrost:
    <<: *service
    command: [serve, bifrost]
    environment: { <<: [*with-provider-key, *environment] }
    volumes: [data:/data, cache:/cache, secrets-bifrost:/data/secrets:ro]
    depends_on: *after-secrets

  # For backups, and commands that need the server stopped: docker compose run --rm cli --help
  cli:
    <<: *souveraine
    profiles: [cli]
    environment: { <<: [*as-operator, *environment] }
    # NATS's data is shown where a restore looks for it, to empty it.
    volumes: [data:/data, cache:/cache, nats:/data/server/nats]
    depends_on: *after-secrets
    restart: "no"

  nats:
    <<: *confined
    image: ${NATS_IMAGE:-docker.io/library/nats:2.15-alpine}
    entrypoint: [nats-server, --config, /secrets/nats.conf, --http_port, "8222"]
    volumes: [secrets-nats:/secrets:ro, nats:/nats]
    depends_on: *after-secrets
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, http://127.0.0.1:8222/healthz]
      interval: 5s
      start_period: 1m

  redis:
    <<: *confined
    image: ${REDIS_IMAGE:-docker.io/library/redis:8-alpine}
    entrypoint: [redis-server, /secrets/redis.conf]
    volumes: [secrets-redis:/secrets:ro]
    depends_on: *after-secrets
    healthcheck:
      # Asking for the password is answer enough.
      test: [CMD-SHELL, redis-cli ping 2>&1 | grep -q NOAUTH]
      interval: 5s
      start_period: 1m

volumes:
  data:
  cache:
  nats:
  secrets:
  secrets-gateway:
  secrets-turn:
  secrets-n1:
  secrets-n25:
  secrets-n100:
  secrets-memfs:
  secrets-bifrost:
  secrets-nats:
  secrets-redis:
