# docker build --target cpu -t scenewise .      or --target gpu, and run with --gpus all
FROM python:3.12-slim AS base
RUN useradd --uid 10001 --create-home scenewise && install -d -o scenewise /data /models
ENV PATH=/venv/bin:$PATH \
    ORT_DISABLE_TELEMETRY=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    SCENEWISE_HOST=0.0.0.0 \
    SCENEWISE_DATA_DIR=/data \
    SCENEWISE_CACHE_DIR=/models \
    SCENEWISE_LOG_FORMAT=json
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
ENTRYPOINT ["scenewise"]
CMD ["serve"]

# An image runs offline and keeps none of the hub's files, so it holds every precision that a start may fall back
# to. It holds the model for detailed captions too, which `--build-arg DETAILED=` leaves out.
FROM base AS gpu
ARG DETAILED=1
RUN --mount=target=/src python -m venv /venv && pip install --no-cache-dir "/src[gpu]"
USER 10001
# A build has no GPU to ask. int8 is for SCENEWISE_DEVICE=auto where the GPU cannot be used.
RUN for precision in fp16 fp32 int8; do \
      HF_HOME=/tmp/hub scenewise prepare --device cpu --precision $precision ${DETAILED:+--detailed} || exit; \
    done && rm -r /tmp/hub
ENV HF_HUB_OFFLINE=1 SCENEWISE_DEVICE=cuda

FROM base AS cpu
ARG DETAILED=1
RUN --mount=target=/src python -m venv /venv && pip install --no-cache-dir "/src[cpu]"
USER 10001
RUN for precision in int8 fp32; do \
      HF_HOME=/tmp/hub scenewise prepare --device cpu --precision $precision ${DETAILED:+--detailed} || exit; \
    done && rm -r /tmp/hub
ENV HF_HUB_OFFLINE=1
