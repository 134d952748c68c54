# A complete installation. docs/guide/kubernetes.md says which Secrets to make first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: souveraine
resources: [services, stores]
