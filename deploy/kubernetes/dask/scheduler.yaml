apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensord-dask-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate} # two at once would divide the workers between them
  selector:
    matchLabels: {app: tensord-dask, role: scheduler}
  template:
    metadata:
      labels: {app: tensord-dask, role: scheduler}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: tensord-dask:0.1.0
          args: [scheduler, --port=8786, --no-dashboard]
          ports:
            - {name: dask, containerPort: 8786}
            - {name: status, containerPort: 8787}
          env:
            - {name: DASK_TENSORD__URL, value: "http://tensord:8080"}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          readinessProbe:
            httpGet: {path: /health, port: status}
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: tensord-dask
spec:
  type: ClusterIP # never reachable from outside the cluster
  selector: {app: tensord-dask, role: scheduler}
  ports:
    - {name: dask, port: 8786, targetPort: dask}
