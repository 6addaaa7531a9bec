"""What `copying.py` runs in the sandbox's root, in POSIX sh. `$1` is the folder of bases, if it has one."""

from collections.abc import Sequence
from shlex import join

_PATHS_AT_A_TIME = 100

LOOK = '! command -v gzip >/dev/null || echo gzip; [ -z "$1" ] || ls "$1" 2>/dev/null; exit 0'

# Files are compared by their contents, since a machine's clock may step. Lists hold a path on each line, so a
# name that tar would misread there means that everything is fetched.
_LIST = r"""
export LC_ALL=C COPYFILE_DISABLE=1
newline='
'
each() { find . -name .git -prune -o "$@"; }
list() (
  cd work || exit
  [ -z "$(each \( -name "*$newline*" -o -name '*\\*' -o -name '*[[:space:]]' \) -print)" ] || : >../whole
  each -type f -exec cksum {} + || exit
  each -type f -perm -100 -print | sed 's/^/x - /'
  each -type d -print | sed 's/^/d - /'
  each -type l -print | sed 's/^/l - /'
)
"""


def unpack(base: str, in_the_way: Sequence[str], *, compressed: bool) -> str:
    lines = ["set -e", "rm -rf work objects git", "mkdir -p work objects scratch signals temp"]
    if base:
        lines.append(f'touch -c "$1/{base}"; tar -xopf "$1/{base}"')
    for start in range(0, len(in_the_way), _PATHS_AT_A_TIME):
        lines.append(f"rm -rf {join(f'work/{it}' for it in in_the_way[start : start + _PATHS_AT_A_TIME])}")
    lines += ["gzip -dc <in.tar >plain.tar; mv plain.tar in.tar"] * compressed
    return "\n".join([*lines, "tar -xopf in.tar\n"])


def save(base: str, kept: int) -> str:
    """With a full disk, the job goes on without."""
    return f"""
(umask 077; mkdir -p "$1" && tar -cf base.tar work objects && mv base.tar "$1/{base}") || rm -f base.tar
ls -t "$1" | tail -n +{kept + 1} | while read -r old; do rm -f "$1/$old"; done
"""


# The index is made here, since it is as long as the list of files.
FINISH = (
    _LIST
    + """
if [ -d git ]; then
  mkdir -p git/refs; mv objects git/objects; mv git work/.git
  if command -v git >/dev/null && [ ! -e work/.git/index ]; then
    (cd work && git read-tree HEAD && git update-index -z --index-info <.git/staged) || exit
    (cd work && git update-index -q --refresh >/dev/null) || :
  fi
  rm work/.git/staged
fi
list >now; sort now >sent; rm -f in.tar in.sh
"""
)

# `$1` is set while the command runs, when files may change or go as they are read. Links are always sent.
PACK = (
    _LIST
    + """
running=$1
pack() {
  (cd work && tar -cf ../out.tar "$@") || { [ $? = 1 ] && [ "$running" ]; } || exit
  if command -v gzip >/dev/null; then gzip -1 <out.tar >out.gz && mv out.gz out.tar; fi
}
rm -f changes out.tar
[ -d work ] || { echo "The workspace was deleted."; exit 1; }
list >now || [ "$running" ] || exit
if [ -e whole ] || [ ! -e sent ]; then pack --exclude=./.git .; exit; fi
sort -o now now || exit
{ comm -23 sent now && comm -13 sent now | sed '\\|/__pycache__/|d; \\|/__pycache__$|d' &&
  sed -n '/^l /p' now; } >differing && cut -d ' ' -f 3- differing >>touched && sort -u -o touched touched || exit
while IFS= read -r path; do
  above=work/${path%/*}
  until [ "$above" = work/. ] || [ -h "$above" ] || [ "$above" = "${above%/*}" ]; do above=${above%/*}; done
  if [ -h "$above" ]; then continue
  elif [ -h "work/$path" ] || [ -f "work/$path" ]; then kind=f
  elif [ -d "work/$path" ]; then kind=d
  else kind=-
  fi
  printf '%s %s\\n' "$kind" "$path"
done <touched >changes || exit
sed -n 's/^f //p' changes >files || exit
[ ! -s files ] || pack -T ../files
"""
)
