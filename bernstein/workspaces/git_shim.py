"""The `git` that comes first on a workspace's PATH. It refuses to write to the user's checkout, or to push.

It stops accidents. Only a sandbox stops an agent that means harm.
"""

import os
import shlex
from pathlib import Path

_ONLY_READ = (
    "status|diff|log|show|blame|grep|describe|shortlog|archive|clone|var|version|help|ls-files|ls-tree|ls-remote"
    "|rev-parse|rev-list|cat-file|diff-tree|diff-index|diff-files|merge-base|name-rev|for-each-ref|show-ref"
    "|check-ignore|check-attr|check-ref-format|upload-pack"
)
_LISTINGS = (
    "config --get*", "config --list", "config -l", "branch ", "branch --show-current", "branch --list", "branch -a",
    "remote ", "remote -v", "remote get-url", "tag ", "tag -l", "tag --list", "stash list", "worktree list",
)  # fmt: skip

_SCRIPT = r"""#!/bin/sh
git={git} root={root} common={common} pool={pool}
# A test that sets HOME wants the settings that it put there.
[ "$HOME" = {home} ] || case $GIT_CONFIG_GLOBAL in "$pool"/*) unset GIT_CONFIG_GLOBAL ;; esac
verb= next= skip= options= n=0
for word; do
  n=$((n + 1))
  if [ -n "$verb" ]; then next=$word; break
  elif [ -n "$skip" ]; then skip=
  else case $word in -C|-c|--git-dir|--work-tree|--namespace) skip=1 ;; -*) ;; *) verb=$word; continue ;; esac
  fi
  options="$options \"\${{$n}}\""
done
case $verb in ""|{only_read}) GIT_OPTIONAL_LOCKS=0 exec "$git" "$@" ;; esac
case "$verb $next" in {listings}) exec "$git" "$@" ;; esac
refuse() {{ echo "git $verb is not available here: $1." >&2; exit 1; }}
places=$(eval "\"\$git\" $options rev-parse --path-format=absolute --git-common-dir --show-toplevel" 2>/dev/null)
store=${{places%%
*}}
case "$store/" in "$common"/*) theirs=1 ;; *) theirs= ;; esac
if [ -n "$theirs" ] || [ "${{places#*
}}" -ef "$root" ]; then
  refuse "that is the user's own checkout. Work in the folder that you were started in"
fi
if [ "$verb" = push ]; then
  why="the orchestrator lands your work. Leave your changes in the working directory"
  case $store in "$pool"/*/{name}/.git|"$pool"/*/{name}/.git/*) refuse "$why" ;; esac
  urls=$(eval "\"\$git\" $options config --get-regexp '^remote\..*url'")
  printf '%s\n' "$@" "$urls" | while IFS= read -r to; do
    to=${{to#remote.*url }}; to=${{to#file://}}
    if [ "$to" -ef "$root" ] || [ "$to" -ef "$common" ]; then exit 1; fi
  done || refuse "$why"
fi
exec "$git" "$@"
"""


def install(folder: Path, *, git: str, root: Path, common: Path, pool: Path, home: str) -> None:
    values = {"git": git, "root": root, "common": common, "pool": pool, "home": home, "name": root.name}
    script = _SCRIPT.format(
        only_read=_ONLY_READ,
        listings="|".join(listing.replace(" ", "\\ ") for listing in _LISTINGS),
        **{key: shlex.quote(str(value)) for key, value in values.items()},
    )
    folder.mkdir(exist_ok=True)
    draft = folder / f".git-{os.getpid()}"
    draft.write_bytes(os.fsencode(script))
    draft.chmod(0o755)
    os.replace(draft, folder / "git")
