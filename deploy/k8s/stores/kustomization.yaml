apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [postgres.yaml, nats.yaml, redis.yaml]
labels:
  - pairs: { app.kubernetes.io/name: souveraine }
    includeSelectors: true
patches:
  - path: every-store.yaml
    target: { kind: StatefulSet }
configMapGenerator:
  - name: nats
    files: [nats.conf]
