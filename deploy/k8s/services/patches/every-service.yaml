apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9283"
    spec:
      # The pause before the signal, cluster.drain_seconds, and time to hand over what is left.
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: souveraine }
          matchLabelKeys: [app.kubernetes.io/component]
      containers:
        - name: souveraine
          ports:
            - { name: telemetry, containerPort: 9283 }
          startupProbe:
            httpGet: { path: /live, port: telemetry }
            periodSeconds: 2
            timeoutSeconds: 5
            # Two hours, for a service that waits for the store or a long migration.
            failureThreshold: 3600
          livenessProbe:
            httpGet: { path: /live, port: telemetry }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /ready, port: telemetry }
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            # Callers hear of a pod's end a moment after the pod does.
            preStop: { sleep: { seconds: 5 } }
