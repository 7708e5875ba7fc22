#!/bin/sh
# Exits with 0 if this container's service answers: the daemon, or with PARPM_HEALTH_URL a Dask scheduler or worker.
if [ -z "${PARPM_HEALTH_URL:-}" ]; then
    parpm daemon status >/dev/null || exit 1
else
    python3 -c '
import sys, urllib.request
without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
without_proxy.open(sys.argv[1], timeout=5)' "$PARPM_HEALTH_URL" 2>/dev/null || exit 1
fi
