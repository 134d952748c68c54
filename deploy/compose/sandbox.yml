# Lets bubblewrap start, for `bash`, `run_code`, custom tools and stdio MCP servers:
# docker compose -f docker-compose.yml -f deploy/compose/sandbox.yml up -d
services:
  turn:
    security_opt:
      - seccomp=unconfined # The default profile forbids new user namespaces.
      - apparmor=unconfined # The default profile forbids mounts.
      # The kernel mounts no new /proc while parts of the old one are covered. Podman's word is unmask=ALL.
      - ${UNMASK_OPTION:-systempaths=unconfined}
