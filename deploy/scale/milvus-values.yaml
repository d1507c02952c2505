# These values size Milvus's own Helm chart for 100 million photos, as docs/scaling.md works out:
#   helm install milvus zilliztech/milvus --values milvus-values.yaml
cluster:
  enabled: true

queryNode:
  replicas: 8
  resources:
    requests: { cpu: "16", memory: 48Gi }
    limits: { memory: 48Gi }

# These build the graphs.
dataNode:
  replicas: 2
  resources:
    requests: { cpu: "8", memory: 32Gi }

minio:
  persistence:
    size: 500Gi

extraConfigFiles:
  user.yaml: |
    queryNode:
      mmap:
        # No search reads the unrounded vectors, so they can stay on disk.
        vectorField: true
