#!/usr/bin/env bash
# Installs or upgrades edged from this checkout on Debian 12 or later, and starts it. Settings and data are kept.
# Name any extras to add: sudo deploy/install.sh web fleet
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
if [ "$(id -u)" -ne 0 ]; then
    echo "Run this as root: sudo $0" >&2
    exit 1
fi
umask 022

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-venv systemd

# The wheels are fetched before the daemon stops, so that a failed download leaves it running.
wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
/usr/bin/python3 -m venv /opt/edged
/opt/edged/bin/pip wheel --quiet --wheel-dir "$wheels" "$checkout${1:+[$(IFS=,; echo "$*")]}"
if [ -d /run/systemd/system ] && systemctl is-active --quiet edged.service; then
    systemctl stop edged.service
fi
/opt/edged/bin/pip install --quiet --no-index --force-reinstall "$wheels"/*.whl
ln -sf /opt/edged/bin/edged /usr/local/bin/edged
install -m 755 "$checkout/deploy/edged-unlocked" /usr/local/bin/edged-unlocked

install -D -m 644 "$checkout/systemd/edged.sysusers" /etc/sysusers.d/edged.conf
systemd-sysusers /etc/sysusers.d/edged.conf
install -d -m 700 -o edged -g edged /var/lib/edged /var/cache/edged /var/backups/edged
notice=
if [ ! -e /etc/edged/edged.toml ]; then
    # A new site. The settings come last, so that an install that is cut short is still one.
    notice=$(EDGED_DATA=/var/lib/edged "$checkout/deploy/encrypt.sh")
    install -D -m 644 "$checkout/deploy/edged.toml" /etc/edged/edged.toml
elif [ ! -e /etc/systemd/system/edged.service.d/encryption.conf ] && ! grep -q '^ *gallery_key' /etc/edged/edged.toml; then
    notice="The gallery and its backups are not encrypted. To encrypt them: sudo $checkout/deploy/encrypt.sh"
fi
install -m 644 "$checkout"/systemd/*.service "$checkout"/systemd/*.timer /etc/systemd/system/
systemctl enable edged.service edged-backup.timer

if [ -d /run/systemd/system ]; then
    echo "Starting edged. The first start compiles its kernels."
    systemctl daemon-reload
    systemctl start edged.service edged-backup.timer
    edged info
else
    echo "Installed. systemd is not running here, so edged starts at the next boot."
fi

# Root must not load code from the daemon's cache, so commands under sudo have their own.
echo "Compiling the kernels for commands."
edged demo >/dev/null
[ -z "$notice" ] || printf '\n%s\n' "$notice"
