# A second memfs shard. An agent records its shard's position in the list, so only ever add to the end.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: souveraine
resources: [../../services, ../../stores]
replicas:
  - { name: memfs, count: 2 }
configMapGenerator:
  - name: shards
    behavior: replace
    literals:
      - SOUVERAINE_CLUSTER__MEMFS_ADDRESSES=["dns:///memfs-0.memfs:8285","dns:///memfs-1.memfs:8285"]
