# This adds the extras for Milvus, buckets and Ray to either image. From the checkout's root:
#   docker build --target cpu -t scenewise .
#   docker build -f deploy/scale/Dockerfile -t scenewise:0.2.0 .
ARG BASE=scenewise
FROM $BASE AS scale
USER root
RUN --mount=target=/src pip install --no-cache-dir "/src[milvus,s3,ray]"
USER 10001
