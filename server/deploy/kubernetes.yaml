# For Kubernetes 1.30 or later. It needs a secret named mner: see docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mner
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: mner}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mner}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than the pause before the stop and the server's drain together.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: mner}
      containers:
        - name: mner
          image: mner:0.1.0
          args:
            - serve
            - --host=0.0.0.0
            - --port=50051
            - --health-port=50052
            - --metrics-port=9464
            - --log-format=json
            - --tls-cert=/etc/mner/tls.crt
            - --tls-key=/etc/mner/tls.key
            - --token-file=/etc/mner/token
          env:
            # Otherwise mner starts a thread for each of the node's cores.
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          # The kubelet's probes cannot use TLS, so they have a port of their own.
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            grpc: {port: 50052, service: mner.v1.ExtractionService}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Lets the service stop sending new connections here first.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/mner, readOnly: true}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: mner, defaultMode: 0440}
        - name: temporary
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: mner
spec:
  selector: {app.kubernetes.io/name: mner}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mner
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mner}
