# Needs the image in your registry, a PostgreSQL with pgvector, and a secret:
#   kubectl create secret generic scenewise --from-literal=api-keys=... --from-literal=database-url=...
# Add redis-url to it for a shared cache, search-url for Milvus, and preview-url for a bucket. The last two need
# the image of scale/Dockerfile. A secret named scenewise-aws may hold the bucket's AWS_* variables.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scenewise
spec:
  selector:
    matchLabels: { app: scenewise }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app: scenewise }
    spec:
      automountServiceAccountToken: false
      # The service would otherwise set SCENEWISE_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: scenewise
          image: scenewise:0.2.0
          ports:
            - { name: http, containerPort: 8000 }
          env:
            - name: SCENEWISE_API_KEYS
              valueFrom:
                secretKeyRef: { name: scenewise, key: api-keys }
            - name: SCENEWISE_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: scenewise, key: database-url }
            - name: SCENEWISE_REDIS_URL
              valueFrom:
                secretKeyRef: { name: scenewise, key: redis-url, optional: true }
            - name: SCENEWISE_SEARCH_URL
              valueFrom:
                secretKeyRef: { name: scenewise, key: search-url, optional: true }
            - name: SCENEWISE_PREVIEW_URL
              valueFrom:
                secretKeyRef: { name: scenewise, key: preview-url, optional: true }
          envFrom:
            - secretRef: { name: scenewise-aws, optional: true }
          resources:
            requests: { cpu: "2", memory: 1536Mi }
            limits: { cpu: "2", memory: 3Gi }
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          lifecycle:
            # Requests still arrive for a moment after the pod is told to stop.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: scenewise
spec:
  selector: { app: scenewise }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: scenewise
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: scenewise }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scenewise
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: scenewise }
