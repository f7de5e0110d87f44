apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensord-balancer
spec:
  replicas: 2
  minReadySeconds: 10
  selector:
    matchLabels: {app: tensord-balancer}
  template:
    metadata:
      labels: {app: tensord-balancer}
    spec:
      terminationGracePeriodSeconds: 85 # the pause below, and haproxy.cfg's hard-stop-after
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 99
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: tensord-balancer}
      containers:
        - name: haproxy
          image: haproxy:2.8
          args: [-f, /usr/local/etc/haproxy/haproxy.cfg, -n, "4096"] # as many as its memory holds
          ports:
            - {name: http, containerPort: 8080}
            - {name: status, containerPort: 8404}
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: STATEFUL_SET_DOMAIN, value: "tensord-replicas.$(NAMESPACE).svc.cluster.local"}
            - {name: STATUS_BIND, value: ":8404"}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 512Mi}
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: status}
            initialDelaySeconds: 5 # to find the replicas
            periodSeconds: 2
          lifecycle:
            preStop: # until the Service has stopped sending it connections
              exec: {command: [sleep, "10"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: configuration, mountPath: /usr/local/etc/haproxy, readOnly: true}
      volumes:
        - name: configuration
          configMap: {name: tensord-balancer}
---
# What clients use.
apiVersion: v1
kind: Service
metadata:
  name: tensord
spec:
  selector: {app: tensord-balancer}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tensord-balancer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: tensord-balancer}
