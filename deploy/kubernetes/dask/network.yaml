# Only labelled pods of this namespace may send tasks. A task can reach Dask, the balancers and
# DNS, and so neither the replicas nor their database.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tensord-dask
spec:
  podSelector:
    matchLabels: {app: tensord-dask}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: # workers listen on ports of their own choice
        - podSelector:
            matchLabels: {app: tensord-dask}
    - from:
        - podSelector:
            matchLabels: {tensord-dask-client: "true"}
      ports:
        - {port: 8786, protocol: TCP}
  egress:
    - to:
        - podSelector:
            matchLabels: {app: tensord-dask}
    - to:
        - podSelector:
            matchLabels: {app: tensord-balancer}
      ports:
        - {port: 8080, protocol: TCP}
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
