# The gateway, the workers and the command line.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      containers:
        - name: souveraine
          env:
            - name: SOUVERAINE_CLUSTER__NATS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: nats } }
            - name: SOUVERAINE_CLUSTER__MEMFS_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: memfs } }
            - name: SOUVERAINE_CLUSTER__BIFROST_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: bifrost } }
            - name: SOUVERAINE_CLUSTER__SIGNING_SECRET
              valueFrom: { secretKeyRef: { name: purposes, key: signing } }
          envFrom:
            - configMapRef: { name: settings }
            - configMapRef: { name: stores }
            - configMapRef: { name: shards }
            - secretRef: { name: souveraine, optional: true }
            - secretRef: { name: postgres }
          volumeMounts:
            - { name: workspaces, mountPath: /data }
      volumes:
        - name: workspaces
          persistentVolumeClaim: { claimName: workspaces }
