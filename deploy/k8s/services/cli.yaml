# It holds every secret: for backups, and for commands that need the services stopped.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cli
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/component: cli }
  template:
    metadata:
      labels: { app.kubernetes.io/component: cli }
    spec:
      containers:
        - name: souveraine
          command: [tini, --, sleep, infinity]
          env:
            - name: SOUVERAINE_CLUSTER__SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: operator } }
            - name: SOUVERAINE_CLUSTER__REDIS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: redis } }
            - name: SOUVERAINE_CLUSTER__TOOLS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: tools } }
            - name: SOUVERAINE_CLUSTER__GIT_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: git } }
            - name: SOUVERAINE_CLUSTER__PROVIDERS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: providers } }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 1Gi }
