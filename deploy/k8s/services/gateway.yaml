apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/component: gateway }
    spec:
      containers:
        - name: souveraine
          args: [serve, gateway]
          env:
            - name: SOUVERAINE_CLUSTER__SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: operator } }
            - name: SOUVERAINE_CLUSTER__REDIS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: redis } }
            - name: SOUVERAINE_CLUSTER__TOOLS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: tools } }
            - name: SOUVERAINE_CLUSTER__GIT_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: git } }
          resources:
            requests: { cpu: 250m, memory: 192Mi }
            limits: { memory: 1Gi }
          ports:
            - { name: http, containerPort: 8283 }
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: { app.kubernetes.io/component: gateway }
  ports:
    - { name: http, port: 8283, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gateway
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: gateway }
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: AverageValue, averageValue: 600m } # One process can use about one core.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: gateway }
