#!/bin/sh
# A Beam runner starts a worker's container with flags alone. Compose and Airflow's pods give a command.
set -eu
case "${1:-}" in
    "" | -*) exec /opt/apache/beam/boot "$@" ;;
    *) exec "$@" ;;
esac
