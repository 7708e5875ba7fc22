# Build from the repository's root: docker build -f docker/Dockerfile -t parpm .
FROM debian:bookworm-slim AS base
# Debian keeps only the newest build of each package, so a pinned version would stop resolving.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        clang-22 libjemalloc2 lld-22 llvm-22 python3 tini \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY LICENSE README.md pyproject.toml /source/
COPY parpm /source/parpm
COPY workers /source/workers
RUN python3 -m venv /opt/parpm \
    && /opt/parpm/bin/pip install --no-cache-dir "/source[dask]"

FROM base
COPY --from=build /opt/parpm /opt/parpm
COPY docker/health.sh /usr/local/bin/parpm-health
RUN useradd --create-home --uid 1000 parpm \
    && install -d -o parpm -g parpm -m 0700 /run/parpm /var/cache/parpm /work
ENV PATH=/opt/parpm/bin:/usr/lib/llvm-22/bin:$PATH \
    PARPM_OFFLINE=1 \
    PARPM_SOCKET=/run/parpm/socket \
    PARPM_CACHE_DIR=/var/cache/parpm
USER 1000:1000
WORKDIR /work
HEALTHCHECK --interval=30s --timeout=10s --start-period=15s CMD ["parpm-health"]
# tini forwards signals, and reaps the workers of a client that was killed.
ENTRYPOINT ["tini", "--"]
CMD ["parpm", "daemon", "run", "--idle-exit", "0"]
