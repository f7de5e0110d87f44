# The same cluster with a GPU for every replica, since any of them may be given any session.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: tensord, newTag: 0.1.0-cuda}
patches:
  - path: replicas.yaml
  - path: no-autoscaler.yaml
