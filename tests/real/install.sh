#!/usr/bin/env bash
# Installs the programs in pins.txt under .tools, or only those named. Skips what is already there.
#
#   tests/real/install.sh [NAME...]
set -euo pipefail -o noglob
here=$(cd "$(dirname "$0")" && pwd)
tools=$(cd "$here/../.." && pwd)/.tools

# pyenv hides the versions that are not selected. Failing that, uv finds or fetches one.
find_python() {
  PYENV_VERSION=$1 pyenv which python 2>/dev/null || echo "$1"
}

# Prints the folder that holds the installed commands.
fetch() {
  local from=$1 into=$2
  shift 2
  case $from in
    npm | npm-lib)  # a library has no command, so its `node_modules` stands for one
      npm install --prefix "$into" --no-package-lock --no-audit --no-fund --loglevel=error "$@" >&2 || return
      if [[ $from == npm ]]; then echo "$into/node_modules/.bin"; else echo "$into"; fi ;;
    npm-file)  # one file of a package, named where the command would be
      (cd "$into" && tar -xzf "$(npm pack --silent "$1")" --wildcards "*/$command" && rm -- "$(find . -name '*.tgz')") >&2 || return
      dirname "$(find "$into/package" -name "$command")" ;;
    venv)
      python3 -m venv "$into/env" && "$into/env/bin/pip" install -q --disable-pip-version-check "$@" >&2 || return
      echo "$into/env/bin" ;;
    library)  # for the project's own Python, by way of PYTHONPATH
      uv pip install -q --compile-bytecode --python "$tools/../.venv/bin/python" --target "$into/library" "$@" >&2 || return
      echo "$into/library" ;;
    py3.*)
      uv venv -q --python "$(find_python "${from#py}")" "$into/env" &&
        uv pip install -q --compile-bytecode --python "$into/env/bin/python" "$@" >&2 || return
      echo "$into/env/bin" ;;
    model)
      uv tool run -q --from huggingface-hub==2.8.0 hf download "$1" --include '*.json' --include model.safetensors \
        --local-dir "$into/weights" >&2 || return
      echo "$into" ;;
    conda)
      micromamba create -qy -p "$into/env" -c conda-forge "$@" >&2 || return
      echo "$into/env/bin" ;;
  esac
}

install() {
  local name=$1 pin from command packages commands
  pin=$(awk -v name="$name" '$1 == name { $1 = ""; print }' "$here/pins.txt")
  [[ -n $pin ]] || { echo "$name is not in $here/pins.txt" >&2; exit 2; }
  read -r from command packages <<<"$pin"
  [[ $(cat "$tools/$name/pin" 2>/dev/null) != "$pin" || ! -e $tools/$name/bin/$command ]] || return 0
  if [[ $from == npm* && $name != node ]]; then install node; fi
  if [[ $from == py3.* || $from == library || $from == model ]]; then install uv; fi
  echo "Installing $packages"
  rm -rf "${tools:?}/$name"
  mkdir -p "$tools/$name/bin"
  # shellcheck disable=SC2086
  commands=$(fetch "$from" "$tools/$name" $packages)
  [[ -e $commands/$command ]] || { echo "$packages has no command $command" >&2; exit 1; }
  ln -s "..${commands#"$tools/$name"}/$command" "$tools/$name/bin/$command"  # Relative, so checkouts can share it.
  echo "$pin" >"$tools/$name/pin"
}

export PATH=$tools/node/bin:$tools/uv/bin:$PATH
# shellcheck disable=SC2046
(($#)) || set -- $(awk '/^[a-z]/ { print $1 }' "$here/pins.txt")
for name in "$@"; do install "$name"; done
