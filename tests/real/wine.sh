#!/usr/bin/env bash
# Puts a Python for Windows, with Bernstein's dependencies, in .tools/windows for test_windows.py.
# It needs Debian's wine, wine64 and binutils-mingw-w64-x86-64.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
into=$root/.tools/windows
pin=$(cat "$0" "$root/constraints.txt" | cksum)
[[ $(cat "$into/pin" 2>/dev/null) != "$pin" ]] || exit 0
rm -rf "$into"
micromamba create -qy -p "$into" --platform win-64 -c conda-forge python=3.12
"$root/.venv/bin/pip" install -q --no-compile --target "$into/packages" -c "$root/constraints.txt" \
  --platform win_amd64 --python-version 3.12 --only-binary :all: "$root" colorama
# Its metadata stays, and the tests take the code from the checkout.
rm -r "$into"/packages/bernstein{,_mailbox,_actors,_supervisors}

# pydantic and cryptography need this library, which Wine 8 lacks.
cd "$into"
printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >random.def
x86_64-w64-mingw32-as -o empty.o /dev/null
x86_64-w64-mingw32-ld --shared --entry 0 -o bcryptprimitives.dll empty.o random.def
echo "$pin" >pin
