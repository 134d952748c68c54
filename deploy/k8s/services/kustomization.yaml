apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - gateway.yaml
  - turn.yaml
  - passes.yaml
  - memfs.yaml
  - bifrost.yaml
  - cli.yaml
  - workspaces.yaml
  - ingress.yaml
  - network-policies.yaml
labels:
  - pairs: { app.kubernetes.io/name: souveraine }
    includeSelectors: true
patches:
  - path: patches/store-client.yaml
    target: { kind: Deployment, name: gateway|turn|n1|n25|n100|cli }
  - path: patches/every-service.yaml
    target: { kind: Deployment|StatefulSet, name: gateway|turn|n1|n25|n100|memfs|bifrost }
  - path: patches/every-pod.yaml
    target: { kind: Deployment|StatefulSet }
configMapGenerator:
  # Every service reads this one.
  - name: settings
    literals:
      - SOUVERAINE_CLUSTER__BIFROST_ADDRESS=dns:///bifrost:8284
      - SOUVERAINE_CLUSTER__DRAIN_SECONDS=25
  - name: stores
    literals:
      - SOUVERAINE_STORE__URL=postgresql://souveraine@postgres/souveraine
      - SOUVERAINE_CLUSTER__NATS_URL=nats://nats:4222
      - SOUVERAINE_CLUSTER__REDIS_URL=redis://redis:6379
  - name: shards
    literals:
      - SOUVERAINE_CLUSTER__MEMFS_ADDRESSES=["dns:///memfs-0.memfs:8285"]
