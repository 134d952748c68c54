apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: { app.kubernetes.io/component: postgres }
  template:
    metadata:
      labels: { app.kubernetes.io/component: postgres }
    spec:
      containers:
        - name: store
          image: docker.io/library/postgres:17-bookworm
          args: [postgres, -c, max_connections=300, -c, shared_buffers=256MB]
          env:
            - { name: POSTGRES_USER, value: souveraine }
            - { name: PGDATA, value: /data/postgres } # It must own its folder, and the volume's root is root's.
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: postgres, key: PGPASSWORD }
          ports:
            - { name: postgres, containerPort: 5432 }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          # No liveness probe, which could cut a long recovery short.
          readinessProbe:
            exec: { command: [pg_isready, --quiet, --host, 127.0.0.1, --username, souveraine] }
            periodSeconds: 5
            timeoutSeconds: 4
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: socket, mountPath: /var/run/postgresql }
            - { name: tmp, mountPath: /tmp }
            - { name: shm, mountPath: /dev/shm }
      volumes:
        - { name: socket, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - { name: shm, emptyDir: { medium: Memory, sizeLimit: 256Mi } }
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
  name: postgres
spec:
  selector: { app.kubernetes.io/component: postgres }
  ports:
    - { name: postgres, port: 5432, targetPort: postgres }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: postgres }
  policyTypes: [Ingress, Egress] # With no egress rule, it can call nobody.
  ingress:
    - ports: [{ port: 5432 }]
      from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [gateway, turn, n1, n25, n100, bifrost, cli] }
