# From the repository root:
#   docker build -f deploy/Dockerfile -t sortline:0.1.0 .
#   docker build -f deploy/Dockerfile -t sortline:0.1.0-gpu --target gpu .
#   docker build -f deploy/Dockerfile -t sortline:0.1.0-train --target train .
ARG BASE_IMAGE=python:3.14-slim-bookworm

FROM ${BASE_IMAGE} AS base
# Only /tmp and the volumes under /data are written to, so the root filesystem can be read-only.
ENV PATH=/opt/venv/bin:$PATH \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    SORTLINE_HOST=0.0.0.0 \
    SORTLINE_WEIGHTS=/opt/weights \
    SORTLINE_STORE=/data/models \
    SORTLINE_FEEDBACK=off
RUN python -m venv /opt/venv \
    && groupadd --gid 10001 sortline \
    && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-log-init sortline \
    && install -d -o sortline -g sortline /data/models /data/feedback /data/evidence /data/spool
EXPOSE 8000 8001
ENTRYPOINT ["sortline"]
CMD ["serve"]

# The dependency layers use only these files, so a source change does not invalidate their cache.
FROM base AS requirements
COPY pyproject.toml constraints.txt deploy/requirements.py /requirements/
WORKDIR /requirements
RUN python requirements.py s3 >cpu.txt \
    && python requirements.py s3 gpu >gpu.txt \
    && python requirements.py s3 train >train.txt

FROM base AS cpu-dependencies
ARG PIP_INDEX_URL
COPY --from=requirements /requirements/cpu.txt /requirements/constraints.txt /opt/
RUN pip install -r /opt/cpu.txt -c /opt/constraints.txt \
    && find /opt/venv -name libonnxruntime_providers_cuda.so -delete

# CUDA and cuDNN come from the wheels that onnxruntime-gpu requires. The host provides the driver.
FROM base AS gpu-dependencies
ARG PIP_INDEX_URL
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=requirements /requirements/gpu.txt /requirements/constraints.txt /opt/
RUN pip install -r /opt/gpu.txt -c /opt/constraints.txt

FROM base AS train-dependencies
ARG PIP_INDEX_URL
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=requirements /requirements/train.txt /requirements/constraints.txt /opt/
RUN pip install -r /opt/train.txt -c /opt/constraints.txt

# The cache mount preserves the downloaded weights between builds.
FROM cpu-dependencies AS package
ARG PIP_INDEX_URL
ARG HF_ENDPOINT=https://huggingface.co
COPY . /source
RUN --mount=type=cache,id=sortline-weights,target=/cache \
    pip install --no-deps --prefix /package /source \
    && PYTHONPATH=/source/services python -m sortline models pull --weights /cache >/tmp/weight-paths \
    && mkdir /weights && xargs cp -p -t /weights </tmp/weight-paths

FROM train-dependencies AS train
COPY --from=package /weights /opt/weights
COPY --from=package /package /opt/venv
USER 10001:10001

FROM gpu-dependencies AS gpu
COPY --from=package /weights /opt/weights
COPY --from=package /package /opt/venv
USER 10001:10001

FROM cpu-dependencies AS cpu
COPY --from=package /weights /opt/weights
COPY --from=package /package /opt/venv
USER 10001:10001
