"""What `remote.py` runs on the other machine. Each script is POSIX sh, and does no harm if it is repeated."""

from shlex import quote

from bernstein.sandboxes.contract import Disconnected, SandboxError
from bernstein.text import one_line

_BEGIN, _END = "/bernstein-output/", "/bernstein-exit/"

PREPARE = """
for it in cat cksum comm cut find grep head ls mkdir mv rm sed sleep sort tail tar touch wc date; do
  command -v "$it" >/dev/null || { echo "$it"; lacking=1; }
done
[ -d /proc/self ] || command -v ps >/dev/null || echo ps
[ -z "$lacking" ] || exit 0
mkdir -p "${home%/*}" && mkdir -p -m 700 "$home" && mkdir -p "$home/files" "$home/commands" || exit
[ -s "$home/deadline" ] || echo $(($(date +%s) + seconds)) >"$home/deadline"
"""

# An SDK may write as another user than its commands have, so the file is copied and not moved.
PUT = """
[ "$offset" != 0 ] || : >"$whole"
[ "$size" = 0 ] || { cat "$part" >>"$whole" && rm -f "$part"; } || exit
[ $(($(wc -c <"$whole"))) = $((offset + size)) ] || { echo "A file did not arrive whole."; exit 1; }
[ -z "$to" ] || { mkdir -p "$above" && mv -f "$whole" "$to"; }
"""

GET = """
[ -f "$path" ] && [ ! -h "$path" ] || exit 0
{ tail -c +$((offset + 1)) | head -c "$most"; } 2>/dev/null <"$path" >"$part" || { [ ! -e "$path" ]; exit; }
wc -c <"$part"
"""

LIST = """
cd "$folder" 2>/dev/null || exit 0
for it in ./*; do
  [ -f "$it" ] && [ ! -h "$it" ] || continue
  stamp=$(stat -c '%i %s %y' "$it" || stat -f '%i %z %Fm' "$it" || { ls -lin "$it" && cksum <"$it"; }) 2>/dev/null &&
    printf '%s/%s/' "${it#./}" "${stamp%%./*}${stamp##*./}"
done 2>/dev/null
exit 0
"""

# A pid may have been reused, so it counts only while its command line names the folder. What has left the
# process group is found by its variable, where the system shows those.
_FUNCTIONS = """
is_alive() {
  { read -r pid <"$1/pid"; } 2>/dev/null || return
  if [ -d /proc/self ]; then grep -qsF "$1" "/proc/$pid/cmdline"; else ps -ww -o args= -p "$pid" | grep -qF "$1"; fi
}
signal_marked() {
  for it in $(grep -lsF "BERNSTEIN_REMOTE_JOB=$1/" /proc/[0-9]*/environ); do
    it=${it#/proc/}; kill -s "$2" "${it%/environ}" 2>/dev/null
  done
}
signal_all() {
  if is_alive "$1"; then kill -s "$2" -- "-$pid" 2>/dev/null || kill -s "$2" "$pid"; fi
  [ "$2" = TERM ] || { signal_marked "$1" KILL; signal_marked "$1" KILL; }
}
"""

# The deadline counts in steps, so that a clock that is set does no harm. The file of keys is removed once open.
WRAPPER = (
    _FUNCTIONS
    + """
job=$0 left=$(($(cat "$0/../../deadline") - $(date +%s)))
trap : TERM HUP
echo $$ >"$job/pid"
( trap '' TERM HUP
  while [ "$left" -gt 0 ]; do sleep $((left < 30 ? left : 30)) || exit; left=$((left - 30)); done
  kill -s TERM 0; sleep 5; signal_marked "$job" KILL; kill -s KILL 0 ) &
BERNSTEIN_REMOTE_JOB=$job/ sh -c 'eval "$(cat "$0/command"; rm -f "$0/command")"' "$job" \\
  <"$job/stdin" >>"$job/stdout" 2>>"$job/stderr"
echo $? >"$job/exit"
signal_marked "$job" KILL
kill -s KILL 0
"""
)

# Only one call can make the folder. `&` would leave SIGINT ignored in all that the command starts.
START = """
job=$home/commands/$name given=$home/$name.given
if mkdir "$job" 2>/dev/null; then
  head -c "$size" "$given" >"$job/command" && tail -c +$((size + 1)) "$given" >"$job/stdin" || exit
  : >"$job/stdout"; : >"$job/stderr"
  if setsid -f true; then setsid -f sh -c "$wrapper" "$job"
  elif command -v setsid; then setsid sh -c "$wrapper" "$job" &
  else (set -m; sh -c "$wrapper" "$job" &)
  fi </dev/null >/dev/null 2>&1
fi
rm -f "$given"
tries=0
until [ -s "$job/pid" ]; do
  [ $((tries += 1)) -lt 3000 ] || { echo "The command did not start."; exit 1; }
  sleep 0.01 2>/dev/null || { sleep 1; tries=$((tries + 99)); }
done
"""

# The code is read before the output, so that no output can follow it. -1 means that the command runs.
POLL = (
    _FUNCTIONS
    + """
job=$home/commands/$name code=-1
[ -d "$job" ] || exit 75
if [ -s "$job/exit" ] || ! is_alive "$job"; then { read -r code <"$job/exit"; } 2>/dev/null || code=137; fi
piece() { [ "$3" = 0 ] || [ ! -s "$job/$1" ] || tail -c +$(($2 + 1)) "$job/$1" 2>/dev/null | head -c "$3"; }
echo "$code"
piece stdout "$stdout" "$stdout_most" >"$part" && wc -c <"$part" &&
  piece stderr "$stderr" "$stderr_most" >>"$part" && wc -c <"$part"
"""
)

SIGNAL = _FUNCTIONS + 'signal_all "$home/commands/$name" "$signal"; exit 0'

# For a machine that is shared. Tools such as Go's make folders that cannot be emptied as they are.
CLEAR = (
    _FUNCTIONS
    + """
for job in "$home"/commands/*; do signal_all "$job" KILL; done
rm -rf "$home" 2>/dev/null || { chmod -R u+rwx "$home"; rm -rf "$home"; }
"""
)


def checked(script: str, **values: object) -> str:
    """With these variables. Marks set its output apart from a login's, and say how it ended."""
    variables = "".join(f"{name}={quote(str(it))}\n" for name, it in values.items())
    return f'printf {_BEGIN}; (\n{variables}{script}\n) </dev/null 2>&1; echo "{_END}$?"'


def output_of(said: str) -> str:
    output, found, code = said.partition(_BEGIN)[2].rpartition(_END)
    if not found or code.strip() == "75":
        raise Disconnected("The sandbox no longer has the job." if found else "An answer was cut short.")
    if code.strip() != "0":
        raise SandboxError(f"A command failed there: {one_line(output)[-300:] or code.strip()}")
    return output
