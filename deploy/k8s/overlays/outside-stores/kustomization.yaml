# The services alone, with a PostgreSQL, a NATS and a Redis that you run elsewhere.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: souveraine
resources: [../../services]
configMapGenerator:
  - name: stores
    behavior: replace
    literals:
      - SOUVERAINE_STORE__URL=postgresql://souveraine@postgres.example/souveraine?sslmode=require
      - SOUVERAINE_CLUSTER__NATS_URL=nats://nats.example:4222
      - SOUVERAINE_CLUSTER__REDIS_URL=redis://redis.example:6379
