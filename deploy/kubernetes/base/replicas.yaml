# Replicas keep nothing. They are a StatefulSet for the sake of their names, by which every balancer
# builds the same hash ring.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tensord
spec:
  serviceName: tensord-replicas
  podManagementPolicy: Parallel
  minReadySeconds: 45 # for DNS caches to expire and the balancers to find it, before the next stops
  selector:
    matchLabels: {app: tensord}
  template:
    metadata:
      labels: {app: tensord}
    spec:
      terminationGracePeriodSeconds: 75 # the drain's delay and its time-out
      automountServiceAccountToken: false
      enableServiceLinks: false # the Service would set TENSORD_PORT to a URL
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: tensord}
      containers:
        - name: tensord
          image: tensord:0.1.0
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: TENSORD_STORE
              valueFrom:
                secretKeyRef: {name: tensord, key: store}
            - name: TENSORD_TOKEN
              valueFrom:
                secretKeyRef: {name: tensord, key: token}
            - {name: TENSORD_DRAIN_DELAY, value: "10"}
          # tensord takes its threads and its memory budget from the limits.
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {cpu: "2", memory: 8Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 45
          # Not /readyz: restarting replicas does not bring a database back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: tensord-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the balancers follow /readyz themselves, sooner than DNS can
  selector: {app: tensord}
  ports:
    - {name: http, port: 8080}
