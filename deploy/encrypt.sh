#!/usr/bin/env bash
# Encrypts an installed site's gallery: sudo deploy/encrypt.sh [RECOVERY_KEY_FILE]
# The machine's key becomes a systemd credential. The recovery key is made if its file is missing.
# If this is cut short, run it again.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
recovery=${1:-/root/edged-recovery.key}
credential=/etc/edged/gallery-key.cred
if [ "$(id -u)" -ne 0 ]; then
    echo "Run this as root: sudo $0" >&2
    exit 1
fi
umask 077

new_key() {
    od -An -N32 -tx4 -w32 /dev/urandom | sed 's/^ //; s/ /-/g'
}

opens() {
    systemd-creds decrypt --name=gallery-key "$credential" - >/dev/null 2>&1
}

if [ -e "$credential" ] && ! opens && [ ! -e "$recovery" ]; then
    echo "This machine cannot open $credential. Name the recovery key: sudo $0 FILE" >&2
    exit 1
fi

# Both keys are on disk before anything depends on them.
if [ ! -e "$recovery" ]; then
    new_key >"$recovery.new"
    sync "$recovery.new"
    mv "$recovery.new" "$recovery"
fi
install -d -m 755 /etc/edged
if ! opens; then
    # Where there is a TPM, it is used. It is tied to no boot measurement, or a firmware update would lock the doors.
    new_key | systemd-creds encrypt --name=gallery-key --tpm2-pcrs= - "$credential.new"
    sync "$credential.new"
    mv --backup=numbered "$credential.new" "$credential"
fi
sync

running=false
if [ -d /run/systemd/system ] && systemctl is-active --quiet edged.service; then
    running=true
    systemctl stop edged.service
fi
readable=$(mktemp -p /dev/shm)
finish() {
    rm -f "$readable"
    if $running; then
        systemctl daemon-reload
        systemctl start edged.service
    fi
}
trap finish EXIT
cat "$recovery" >"$readable"
chown edged "$readable"
"$checkout/deploy/edged-unlocked" encrypt --recovery-key "$readable" >/dev/null
for unit in edged.service edged-backup.service; do
    install -D -m 644 "$checkout/systemd/edged.encryption.conf" "/etc/systemd/system/$unit.d/encryption.conf"
done
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
fi

echo "The gallery is encrypted, and so is every backup from now on."
echo "MOVE $recovery OFF THIS MACHINE and keep it safe. Without it, no backup can be restored on another."
if ! systemd-creds has-tpm2 >/dev/null 2>&1; then
    echo "There is no TPM here, so the machine's key is on its system disk. Backups are protected; that disk is not."
fi
