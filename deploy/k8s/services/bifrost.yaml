apiVersion: apps/v1
kind: Deployment
metadata:
  name: bifrost
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: bifrost }
  template:
    metadata:
      labels: { app.kubernetes.io/component: bifrost }
    spec:
      containers:
        - name: souveraine
          args: [serve, bifrost]
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 4Gi } # The starter model needs this much. With a provider, 512Mi will do.
          ports:
            - { name: grpc, containerPort: 8284 }
          env:
            - name: SOUVERAINE_CLUSTER__BIFROST_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: bifrost } }
            - name: SOUVERAINE_CLUSTER__PROVIDERS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: providers } }
          envFrom:
            - configMapRef: { name: settings }
            - configMapRef: { name: stores }
            - secretRef: { name: souveraine, optional: true }
            - secretRef: { name: postgres }
            - secretRef: { name: provider, optional: true }
          volumeMounts:
            - { name: cache, mountPath: /cache }
      volumes:
        - { name: cache, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: bifrost
spec:
  # Headless, so that a client finds every replica and takes them in turn.
  clusterIP: None
  selector: { app.kubernetes.io/component: bifrost }
  ports:
    - { name: grpc, port: 8284, targetPort: grpc }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bifrost
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: bifrost }
