# The background passes. No reply waits for them, so one of each will do, and they need no disruption budget.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: n1
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: n1 }
  template:
    metadata:
      labels: { app.kubernetes.io/component: n1 }
    spec:
      containers:
        - name: souveraine
          args: [serve, n1]
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: n25
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: n25 }
  template:
    metadata:
      labels: { app.kubernetes.io/component: n25 }
    spec:
      containers:
        - name: souveraine
          args: [serve, n25]
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: n100
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: n100 }
  template:
    metadata:
      labels: { app.kubernetes.io/component: n100 }
    spec:
      containers:
        - name: souveraine
          args: [serve, n100]
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
