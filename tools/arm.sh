#!/usr/bin/env bash
# Runs edged on aarch64 under qemu-user: the demo, the kernels' tests, and a gallery moved each way.
# Needs Debian 12 with qemu-user, and `make test` run once. Everything else goes into build/arm.
set -euo pipefail
cd "$(dirname "$0")/.."
native=${PYTHON:-.venv/bin/python}
work=$PWD/build/arm
root=$work/root

if [ ! -x "$work/python" ]; then
    mkdir -p "$work/lists/partial" "$work/archives/partial" "$root"
    apt=(apt-get -qq -y -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::lists="$work/lists"
        -o Dir::State::status=/dev/null -o Dir::Cache="$work" -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3.11 libstdc++6
    for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done

    # pip would judge markers by this machine, so the requirements that name an architecture are left out.
    "$native" - >"$work/requirements.txt" <<'PYTHON'
import pathlib, tomllib
wanted = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]["dependencies"]
print(*(each for each in wanted if "platform_machine" not in each), "hypothesis", "pytest", sep="\n")
PYTHON
    "$native" -m pip install --quiet --target "$work/packages" --requirement "$work/requirements.txt" --only-binary :all: \
        --python-version 3.11 --platform manylinux2014_aarch64 --platform=manylinux_2_{24,26,27,28,34}_aarch64

    # Child processes start through this file too, so the kernel needs no binfmt entry.
    cat >"$work/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME="$root/usr" PYTHONPATH="$PWD:$work/packages" NUMBA_CACHE_DIR="$work/numba" XDG_CACHE_HOME="$work/cache"
exec qemu-aarch64 -cpu cortex-a72 -L "$root" -0 "$work/python" "$root/usr/bin/python3.11" "\$@"
SCRIPT
    chmod +x "$work/python"
fi
arm=$work/python

"$arm" -c 'import platform; assert platform.machine() == "aarch64"'
rm -rf "$work"/from-*
"$native" -m tools.portability record "$work/from-x86"
"$arm" -m tools.portability compare "$work/from-x86"
"$arm" -m tools.portability record "$work/from-arm"
"$native" -m tools.portability compare "$work/from-arm"
"$arm" -m edged demo
"$arm" -m pytest -q -p no:cacheprovider tests/core/test_network.py tests/index tests/ridges/test_ridges.py
