# This adds one Milvus container, and keeps previews in a bucket if SCENEWISE_PREVIEW_URL is set:
#   docker build --target cpu -t scenewise ..
#   docker compose -f compose.yaml -f compose.milvus.yaml up --detach --build
services:
  replica:
    build: { dockerfile: deploy/scale/Dockerfile, target: scale }
    environment:
      SCENEWISE_SEARCH_URL: http://milvus:19530
      # A variable with no value here is passed on only if it is set.
      SCENEWISE_PREVIEW_URL:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_DEFAULT_REGION:
      AWS_ENDPOINT_URL:

  milvus:
    image: milvusdb/milvus:v2.6.9
    restart: unless-stopped
    command: [milvus, run, standalone]
    environment:
      DEPLOY_MODE: STANDALONE
      ETCD_USE_EMBED: "true"
      ETCD_DATA_DIR: /var/lib/milvus/etcd
      COMMON_STORAGETYPE: local
    volumes: ["milvus:/var/lib/milvus"]

volumes:
  milvus:
