# Needs a PostgreSQL database, and a Secret named tensord with the keys `store` and `token`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [replicas.yaml, scaling.yaml, balancer.yaml, ../../haproxy]
