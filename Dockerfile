# Any Debian or Ubuntu with Python 3.11, git 2.37 and bubblewrap 0.8, or later ones.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BASE_IMAGE} AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bubblewrap ca-certificates curl git libseccomp2 openssh-client python3 tini \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* /var/cache/debconf/*-old \
    && cd /usr/lib/git-core \
    && rm -f git-daemon git-http-push git-imap-send git-shell scalar /usr/bin/git-shell /usr/bin/scalar

FROM system AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends binutils python3-pip
ENV UV_PROJECT_ENVIRONMENT=/opt/souveraine UV_NO_CACHE=1
WORKDIR /source
COPY scripts/bootstrap scripts/
COPY pyproject.toml uv.lock ./
# Wheels carry what a server never loads: symbols, tests, C sources, and ONNX Runtime's C library and model tools.
# The libraries that they bundle are left alone, since stripping breaks some.
RUN scripts/bootstrap --no-dev --no-install-project \
    && cd /opt/souveraine/lib/python3*/site-packages \
    && rm -rf onnxruntime/capi/libonnxruntime.so.* onnxruntime/quantization onnxruntime/tools \
        onnxruntime/transformers numpy/distutils sqlalchemy/testing \
    && find . -type d -name tests -prune -exec rm -r {} + \
    && find . -type f -regex '.*\.\(a\|c\|cpp\|h\|pxd\|pxi\|pyx\)' -delete \
    && find . -name '*.so' -not -path '*.libs/*' -exec strip {} +
COPY . .
RUN scripts/bootstrap --no-dev --no-editable

FROM system
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home souveraine \
    && install -d -o souveraine -g souveraine -m 700 /data /data/secrets /cache /nats /secrets \
    && cd /secrets && install -d -o souveraine -g souveraine -m 700 gateway turn n1 n25 n100 memfs bifrost nats redis
COPY --from=build /opt/souveraine /opt/souveraine
ENV PATH=/opt/souveraine/bin:$PATH \
    XDG_CACHE_HOME=/cache \
    SOUVERAINE_SERVER__DATA_DIR=/data \
    SOUVERAINE_SERVER__BIND=0.0.0.0:8283 \
    SOUVERAINE_CLUSTER__BIFROST_LISTEN=0.0.0.0:8284 \
    SOUVERAINE_CLUSTER__MEMFS_LISTEN=0.0.0.0:8285 \
    SOUVERAINE_TELEMETRY__LISTEN=0.0.0.0:9283
USER 10001:10001
WORKDIR /data
EXPOSE 8283
# tini reaps what git and the sandbox leave behind.
ENTRYPOINT ["tini", "--", "souveraine"]
CMD ["--help"]
