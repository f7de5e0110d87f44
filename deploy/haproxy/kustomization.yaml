# Lets the Kubernetes manifests use this folder's file. A change to it restarts the balancers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: tensord-balancer
    files: [haproxy.cfg]
