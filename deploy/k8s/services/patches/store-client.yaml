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
          envFrom:
            - configMapRef: { name: settings }
            - configMapRef: { name: stores }
            - configMapRef: { name: shards }
            - secretRef: { name: souveraine }
            - secretRef: { name: postgres }
          volumeMounts:
            - { name: workspaces, mountPath: /data }
      volumes:
        - name: workspaces
          persistentVolumeClaim: { claimName: workspaces }
