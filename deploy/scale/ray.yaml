# A Ray cluster for bulk indexing. It uses the secret that ../kubernetes.yaml describes, with ray-token added.
#   kubectl scale deployment scenewise-ray-workers --replicas 32
#   kubectl exec deployment/scenewise-ray-head -- scenewise index s3://BUCKET/PREFIX --ray auto --part
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scenewise-ray-head
spec:
  selector:
    matchLabels: { app: scenewise-ray, role: head }
  strategy: { type: Recreate }
  template:
    metadata:
      labels: { app: scenewise-ray, role: head }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: ray
          image: scenewise:0.2.0
          # The empty configuration keeps Ray from asking the cloud where it runs.
          command:
            - sh
            - -c
            - >-
              echo {} > ~/ray_bootstrap_config.yaml &&
              exec ray start --block --head --num-cpus=0 --include-dashboard=false --disable-usage-stats
          env:
            - name: SCENEWISE_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: scenewise, key: database-url }
            - name: SCENEWISE_PREVIEW_URL
              valueFrom:
                secretKeyRef: { name: scenewise, key: preview-url, optional: true }
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: { name: scenewise, key: ray-token }
            - { name: RAY_AUTH_MODE, value: token }
            - { name: RAY_USAGE_STATS_REPORT_URL, value: "off" }
          envFrom:
            - secretRef: { name: scenewise-aws, optional: true }
          resources:
            requests: { cpu: "4", memory: 16Gi }
          volumeMounts: [{ name: objects, mountPath: /dev/shm }]
      volumes: [{ name: objects, emptyDir: { medium: Memory } }]
---
apiVersion: v1
kind: Service
metadata:
  name: scenewise-ray-head
spec:
  clusterIP: None
  selector: { app: scenewise-ray, role: head }
  ports:
    - { name: ray, port: 6379 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scenewise-ray-workers
spec:
  replicas: 0
  selector:
    matchLabels: { app: scenewise-ray, role: worker }
  template:
    metadata:
      labels: { app: scenewise-ray, role: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: ray
          image: scenewise:0.2.0
          command: [ray, start, --block, "--address=scenewise-ray-head:6379", --num-cpus=4]
          env:
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: { name: scenewise, key: ray-token }
            - { name: RAY_AUTH_MODE, value: token }
          envFrom:
            - secretRef: { name: scenewise-aws, optional: true }
          resources:
            requests: { cpu: "4", memory: 4Gi }
          volumeMounts: [{ name: objects, mountPath: /dev/shm }]
      volumes: [{ name: objects, emptyDir: { medium: Memory } }]
---
# Whoever reaches Ray's ports with the token can run code, so only its own pods may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scenewise-ray
spec:
  podSelector:
    matchLabels: { app: scenewise-ray }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: scenewise-ray }
