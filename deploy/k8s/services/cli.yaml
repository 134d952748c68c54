# Scale it to 1 for commands that need the gateway and the workers stopped, such as `souveraine restore`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cli
spec:
  replicas: 0
  selector:
    matchLabels: { app.kubernetes.io/component: cli }
  template:
    metadata:
      labels: { app.kubernetes.io/component: cli }
    spec:
      containers:
        - name: souveraine
          command: [tini, --, sleep, infinity]
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 1Gi }
