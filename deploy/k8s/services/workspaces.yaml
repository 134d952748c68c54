# Agents' workspaces and the server's skills. Any worker may take any agent's turn, so all share it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: workspaces
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 10Gi }
