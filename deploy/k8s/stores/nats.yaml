apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  selector:
    matchLabels: { app.kubernetes.io/component: nats }
  template:
    metadata:
      labels: { app.kubernetes.io/component: nats }
    spec:
      containers:
        - name: store
          image: docker.io/library/nats:2.15-alpine
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - name: SECRET
              valueFrom:
                secretKeyRef: { name: purposes, key: nats }
            # NATS parses a variable's value, and would take a bare one that starts with a digit for a number.
            - { name: QUOTED_SECRET, value: '"$(SECRET)"' }
          ports:
            - { name: nats, containerPort: 4222 }
            - { name: monitor, containerPort: 8222 }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 512Mi }
          livenessProbe:
            httpGet: { path: /varz, port: monitor }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 5
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /etc/nats }
      volumes:
        - { name: config, configMap: { name: nats } }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  selector: { app.kubernetes.io/component: nats }
  ports:
    - { name: nats, port: 4222, targetPort: nats }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: nats }
  policyTypes: [Ingress, Egress] # With no egress rule, it can call nobody.
  ingress:
    - ports: [{ port: 4222 }]
      from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [gateway, turn, n1, n25, n100, cli] }
