# Ollama on an NVIDIA GPU in place of the starter: docker compose -f docker-compose.yml -f deploy/compose/gpu.yml up -d
x-ollama: &ollama
  image: ${OLLAMA_IMAGE:-docker.io/ollama/ollama:0.24.0}
  security_opt: [no-new-privileges]

services:
  ollama:
    <<: *ollama
    environment:
      OLLAMA_NO_CLOUD: "1"
      OLLAMA_CONTEXT_LENGTH: ${SOUVERAINE_BIFROST__CONTEXT_WINDOW:-16384}
    volumes: [ollama:/root/.ollama]
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]
    healthcheck:
      test: [CMD, ollama, list]
      interval: 10s
      start_period: 1m

  ollama-pull:
    <<: *ollama
    environment:
      OLLAMA_HOST: ollama:11434
      MODEL: &model ${SOUVERAINE_BIFROST__DEFAULT_MODEL:-qwen3:8b}
    entrypoint: [sh, -c, 'ollama show "$$MODEL" >/dev/null 2>&1 || ollama pull "$$MODEL"']
    depends_on:
      ollama: { condition: service_healthy }

  bifrost:
    environment:
      SOUVERAINE_BIFROST__BASE_URL: http://ollama:11434/v1
      SOUVERAINE_BIFROST__DEFAULT_MODEL: *model
      SOUVERAINE_BIFROST__CONTEXT_WINDOW: ${SOUVERAINE_BIFROST__CONTEXT_WINDOW:-16384}
    depends_on:
      ollama-pull: { condition: service_completed_successfully }

volumes:
  ollama:
