"""The `git` that agents find first on their PATH. It is a guard against accidents, not a sandbox."""

import os
import shlex
from pathlib import Path

# All worktrees share one stash, so an agent that pops it may get a sibling's changes, or the user's.
# They share branches too, so one that checks out the target would commit straight to it.
# And they share settings, so one that names itself would sign the user's later commits.
_SCRIPT = """#!/bin/sh
git={git}
verb= next= skip= where=. words=0 last= renames=
for word; do
  if [ -n "$verb" ]; then
    case $last in user.name|user.email) renames=$last ;; esac
    next=${{next:-$word}} last=$word
    case $word in -q|--quiet|-f|--force) ;; *) words=$((words + 1)) ;; esac
  elif [ -n "$skip" ]; then [ "$skip" = -C ] && where=$word; skip=
  else case $word in -C|-c|--git-dir|--work-tree|--namespace) skip=$word ;; -*) ;; *) verb=$word ;; esac
  fi
done
case "$verb $next" in
  "stash list"|"stash show") exec "$git" "$@" ;;
  "stash "*) why="the stash is shared with others. Use: git diff > FILE; git apply -R FILE" ;;
  "push "*) why="the orchestrator lands your work. Leave your changes in the working directory" ;;
  "checkout "*|"switch "*)
    [ "$words" = 1 ] && "$git" -C "$where" show-ref -q --verify "refs/heads/$last" 2>/dev/null || exec "$git" "$@"
    verb="$verb $last" why="commits on it would bypass the gates. Stay where you are, or add --detach" ;;
  "config "*)
    [ -n "$renames" ] || exec "$git" "$@"
    verb="$verb $renames" why="it would change the user's own setting. You need not commit" ;;
  *) exec "$git" "$@" ;;
esac
[ "$("$git" -C "$where" rev-parse --path-format=absolute --git-common-dir 2>/dev/null)" -ef {common} ] || exec "$git" "$@"
echo "git $verb is not available here: $why." >&2
exit 1
"""


def install_guard(folder: Path, git: str, common: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / ".git-draft"
    draft.write_bytes(os.fsencode(_SCRIPT.format(git=shlex.quote(git), common=shlex.quote(str(common)))))
    draft.chmod(0o755)
    os.replace(draft, folder / "git")
