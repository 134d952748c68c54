apiVersion: apps/v1
kind: Deployment
metadata:
  name: turn
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: turn }
  template:
    metadata:
      labels: { app.kubernetes.io/component: turn }
    spec:
      containers:
        - name: souveraine
          args: [serve, turn]
          env:
            - name: SOUVERAINE_CLUSTER__TOOLS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: tools } }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 4Gi } # Two documents' readers and a sandbox may take 1Gi each.
          volumeMounts:
            - { name: cache, mountPath: /cache } # For tools' pip_requirements.
      volumes:
        - { name: cache, emptyDir: {} }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: turn
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: turn }
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: AverageValue, averageValue: 600m } # One process can use about one core.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: turn
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: turn }
