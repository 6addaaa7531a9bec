#!/usr/bin/env bash
# Runs a command with a scratch HOME, an empty environment, loopback as its only network and a process
# table of its own, so that a third-party program sees no key, reaches no service and leaves nothing running.
#
#   tests/real/sealed.sh [NAME=value ...] COMMAND [ARGUMENT ...]
set -euo pipefail
home=$(mktemp -d /var/tmp/sealed.XXXXXX)  # not /tmp, which agents' own sandboxes leave writable
trap 'rm -rf "$home"' EXIT
python=$(cd "$(dirname "$0")/../.." && pwd)/.venv/bin/python
clean=(env -i PATH=/usr/bin:/bin:/usr/sbin:/sbin HOME="$home" LANG=C.UTF-8 SEALED=1)

namespaces=(unshare --net --pid --fork --kill-child --mount-proc)
unprivileged=(env)
if ((EUID)); then
  namespaces+=(--map-current-user --keep-caps)
  unprivileged=(setpriv --inh-caps=-all --ambient-caps=-all env)
fi

if "${namespaces[@]}" true 2>/dev/null; then
  # Where there is no `ip`: SIOCSIFFLAGS with IFF_UP. The shell stays, as process 1, to reap orphans.
  loopback_up='import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))'
  "${namespaces[@]}" "${clean[@]}" bash -c \
    '{ ip link set lo up 2>/dev/null || "$1" -c "$2"; } && "${@:3}"; exit $?' sealed \
    "$python" "$loopback_up" "${unprivileged[@]}" "$@"
else
  echo "No network namespace is available here. Only proxy settings keep the programs off the network." >&2
  "${clean[@]}" SEALED=by-proxy "$@"
fi
