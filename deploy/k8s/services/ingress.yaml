apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: souveraine
  annotations:
    # Event streams must pass unbuffered and stay open. The gateway limits bodies itself.
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
spec:
  tls:
    - hosts: [souveraine.example]
      secretName: souveraine-tls
  rules:
    - host: souveraine.example
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: gateway, port: { name: http } }
