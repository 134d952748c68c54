# It only passes frames between gateways, so it has no volume.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  serviceName: redis
  selector:
    matchLabels: { app.kubernetes.io/component: redis }
  template:
    metadata:
      labels: { app.kubernetes.io/component: redis }
    spec:
      containers:
        - name: store
          image: docker.io/library/redis:8-alpine
          command: [redis-server, --requirepass, $(SECRET), --save, "", --appendonly, "no"]
          env:
            - name: SECRET
              valueFrom:
                secretKeyRef: { name: purposes, key: redis }
          ports:
            - { name: redis, containerPort: 6379 }
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            limits: { memory: 256Mi }
          livenessProbe:
            tcpSocket: { port: redis }
            failureThreshold: 6
          readinessProbe:
            tcpSocket: { port: redis }
            periodSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: { app.kubernetes.io/component: redis }
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: redis }
  policyTypes: [Ingress, Egress] # With no egress rule, it can call nobody.
  ingress:
    - ports: [{ port: 6379 }]
      from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [gateway, cli] }
