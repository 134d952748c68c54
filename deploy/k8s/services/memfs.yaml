# Each pod is a shard with agents of its own, not a copy. overlays/two-shards adds one.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: memfs
spec:
  serviceName: memfs
  replicas: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/component: memfs }
  template:
    metadata:
      labels: { app.kubernetes.io/component: memfs }
    spec:
      containers:
        - name: souveraine
          args: [serve, memfs]
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          ports:
            - { name: grpc, containerPort: 8285 }
          env:
            - { name: XDG_CACHE_HOME, value: /data/cache } # Keeps the embedding model over restarts.
            - name: SOUVERAINE_CLUSTER__MEMFS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: memfs } }
            - name: SOUVERAINE_CLUSTER__GIT_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: git } }
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: souveraine, optional: true }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: memfs
spec:
  clusterIP: None
  # A shard has no stand-in, and a name that went missing would stay so in DNS caches.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/component: memfs }
  ports:
    - { name: grpc, port: 8285, targetPort: grpc }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: memfs
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: memfs }
