# Dask, to apply in the namespace of ../base or ../gpu. It needs a network plugin that enforces
# NetworkPolicy, since a scheduler runs any code that it is sent, with no authentication.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [scheduler.yaml, workers.yaml, network.yaml]
