#!/usr/bin/env bash
# Runs the tests with the lowest versions that pyproject.toml allows, and with the newest Python.
#   tools/environments.sh lowest|newest [PYTEST ARGUMENTS]
# Needs uv. It finds the Python that NEWEST_PYTHON names, by version or by path.
set -euo pipefail
cd "$(dirname "$0")/.."
environment=$PWD/build/environments/${1:?Say lowest or newest.}

case $1 in
lowest) python=3.11 resolution=lowest-direct ;;
newest) python=${NEWEST_PYTHON:-3.14} resolution=highest ;;
*) echo "Say lowest or newest." >&2 && exit 2 ;;
esac
shift

uv venv --quiet --clear --python "$python" "$environment"
export VIRTUAL_ENV=$environment NUMBA_CACHE_DIR=$environment/numba
# The product's own requirements are fixed first, so that the test tools cannot raise them.
uv pip compile --quiet pyproject.toml --extra cluster --extra fleet --extra report --extra web \
    --resolution "$resolution" --output-file "$environment/pinned.txt"
uv pip install --quiet --constraint "$environment/pinned.txt" --editable '.[test]'
"$environment/bin/python" --version
uv pip list --quiet
"$environment/bin/edged" demo >/dev/null # compiles the kernels once
"$environment/bin/pytest" "$@"
