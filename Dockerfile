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

FROM base AS gpu
ARG DETAILED=1
RUN --mount=target=/src python -m venv /venv && pip install --no-cache-dir "/src[gpu]"
USER 10001
# A build has no GPU to ask. CUDA runs the fp16 form, and falls back to fp32.
RUN HF_HOME=/tmp/hub scenewise prepare --device cpu --precision fp16 ${DETAILED:+--detailed} \
    && HF_HOME=/tmp/hub scenewise prepare --device cpu --precision fp32 \
    && rm -r /tmp/hub
ENV HF_HUB_OFFLINE=1 SCENEWISE_DEVICE=cuda

FROM base AS cpu
# The image runs offline, so it holds the model for detailed captions. `--build-arg DETAILED=` leaves it out.
ARG DETAILED=1
RUN --mount=target=/src python -m venv /venv && pip install --no-cache-dir "/src[cpu]"
USER 10001
RUN HF_HOME=/tmp/hub scenewise prepare ${DETAILED:+--detailed} && rm -r /tmp/hub
ENV HF_HUB_OFFLINE=1
