# Workers send requests and merge small results, so they need threads more than CPU or memory.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensord-dask-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: tensord-dask, role: worker}
  template:
    metadata:
      labels: {app: tensord-dask, role: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: tensord-dask:0.1.0
          args:
            - worker
            - tcp://tensord-dask:8786
            - --nthreads=8
            - --memory-limit=1GiB # by default it would shrink as the host's cores grow
            - --no-nanny # Kubernetes restarts it
            - --no-dashboard
          env:
            - {name: DASK_TENSORD__URL, value: "http://tensord:8080"}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
