# Shuts every port of every pod but for what these policies name. The services may call out, since providers, git
# remotes, MCP servers and web pages can be anywhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: telemetry
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: souveraine }
  ingress:
    - ports: [{ port: 9283 }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: gateway }
  ingress:
    - ports: [{ port: 8283 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bifrost
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: bifrost }
  ingress:
    - ports: [{ port: 8284 }]
      from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [gateway, turn, n1, n25, n100, cli] }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: memfs
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: memfs }
  ingress:
    - ports: [{ port: 8285 }]
      from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [gateway, turn, n1, n25, n100, cli] }
