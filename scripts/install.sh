#!/bin/sh
# Installs the `bernstein` command for this user. Run it again to upgrade.
# It never asks an index for the name `bernstein`, which is another project's there.
set -eu

usage() {
  cat <<END
Usage: install.sh [--extras LIST] [--with uv|pipx|venv] [--python PYTHON] [SOURCE]

  SOURCE    A clone, a wheel or a git URL. The default is the clone that holds this script.
  --extras  Optional parts, such as tui,server or all.
  --with    The default is uv if it is installed, then pipx, then a plain virtualenv.
  --python  Python 3.11 or later. The default is to look for one.
END
}

fail() {
  printf 'install.sh: %s\n' "$1" >&2
  exit 2
}

has() { command -v "$1" >/dev/null 2>&1; }
is_recent() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }
is_clone() { grep -qs '^name = "bernstein"' "$1/pyproject.toml"; }
absolute() { (CDPATH='' cd -- "$1" && pwd); }

source='' extras='' with='' python=''
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) usage && exit ;;
    --extras | --with | --python)
      [ $# -gt 1 ] || fail "$1 needs a value."
      case $1 in --extras) extras="[$2]" ;; --with) with=$2 ;; *) python=$2 ;; esac
      shift ;;
    -*) fail "There is no option $1. See --help." ;;
    *)
      [ -z "$source" ] || fail "Name one source, not both $source and $1."
      source=$1 ;;
  esac
  shift
done

case $(uname -s) in
  MINGW* | MSYS* | CYGWIN*) fail "Bernstein does not run on native Windows yet. Run this inside WSL." ;;
esac

if [ -z "$source" ]; then
  source=$(dirname -- "$0")/..
  { [ -f "$0" ] && is_clone "$source"; } || fail "Name a clone, a wheel or a git URL to install from."
fi

# A path is made absolute, since an installer would take a bare word for a name on an index.
case $source in
  git+*://*) package="bernstein$extras @ $source" ;;
  *://*.whl) package="bernstein$extras @ $source" ;;
  *://*) package="bernstein$extras @ git+$source" ;;
  *.whl)
    [ -f "$source" ] || fail "There is no file $source."
    package=$(absolute "$(dirname -- "$source")")/${source##*/}$extras ;;
  *)
    if is_clone "$source"; then
      package=$(absolute "$source")$extras
    else
      case $source in
        *@*:*) package="bernstein$extras @ git+ssh://${source%%:*}/${source#*:}" ;;
        *) fail "$source is not a clone of Bernstein, a wheel or a git URL. Bernstein is on no package index." ;;
      esac
    fi ;;
esac

if [ -z "$with" ]; then
  if has uv; then with=uv; elif has pipx; then with=pipx; else with=venv; fi
fi
case $with in
  uv | pipx) has "$with" || fail "$with is not installed. Install it, or use --with venv." ;;
  venv) ;;
  *) fail "--with takes uv, pipx or venv, not $with." ;;
esac

if [ -n "$python" ]; then
  is_recent "$python" || fail "$python is not Python 3.11 or later."
elif [ "$with" != uv ]; then # uv finds its own.
  for name in python3 python3.15 python3.14 python3.13 python3.12 python3.11; do
    if is_recent "$name"; then python=$name && break; fi
  done
  [ -n "$python" ] || fail "No Python 3.11 or later is on PATH. Install one, or name it with --python."
fi

# The pip that comes with Python 3.11 refuses a URL that has no host.
case $with:$package in
  venv:*' @ git+file:///'*) package=${package%% @ *}' @ git+file://localhost/'${package#* @ git+file:///} ;;
esac

# Each is forced, since two commits can have one version number.
case $with in
  uv)
    uv tool install --force --reinstall --python "${python:->=3.11}" "$package"
    bin=$(uv tool dir --bin) ;;
  pipx)
    pipx install --force --python "$(command -v "$python")" "$package"
    bin=$(pipx environment --value PIPX_BIN_DIR) ;;
  venv)
    venv=${XDG_DATA_HOME:-$HOME/.local/share}/bernstein/venv bin=${XDG_BIN_HOME:-$HOME/.local/bin}
    "$python" -m venv "$venv" || fail "$python could not make a virtualenv. On Debian or Ubuntu, install python3-venv."
    echo "Installing into $venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --force-reinstall "$package"
    mkdir -p "$bin"
    ln -sf "$venv/bin/bernstein" "$bin/bernstein" ;;
esac

version=$("$bin/bernstein" --version)
echo "Installed $version in $bin."
# shellcheck disable=SC2016
[ "$(command -v bernstein)" = "$bin/bernstein" ] ||
  printf 'Put that folder first on your PATH: export PATH="%s:$PATH"\n' "$bin"
# shellcheck disable=SC2016
echo 'Try it with `bernstein demo`.'
