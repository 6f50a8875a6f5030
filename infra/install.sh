#!/bin/sh
# install.sh VENV EXTRAS: installs rebut as the images do, with the language resources of settings.toml.
set -eu
venv=${1:?give the folder of the virtual environment} extras=${2:?give the extras, with commas between}
source=$(cd "$(dirname "$0")/.." && pwd)

[ -x "$venv/bin/python" ] || python3 -m venv "$venv"
# The provider lets the same image schedule and run tasks under the Kubernetes executor.
"$venv/bin/python" -m pip install --no-cache-dir --constraint "$source/constraints.txt" \
    "${source}[$extras]" apache-airflow-providers-cncf-kubernetes
"$venv/bin/python" -m pip check
"$venv/bin/rebut" fetch --config "$source/infra/settings.toml"
