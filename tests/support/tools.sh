# shellcheck shell=bash
# Installs the pinned tools, each again only when its pins change. Needs processes.sh.

# A venv holds absolute paths, so it is also stale when the checkout has moved.
stamp_of() {
  pwd
  cat "$@"
}

# uv makes an environment in about a second, where pip takes ten or more.
install_uv() {
  local version=0.13.15
  if [[ $(.tools/uv/bin/uv --version 2>/dev/null) != "uv $version"* ]]; then
    python3 -m pip install --quiet --no-compile --upgrade --target .tools/uv "uv==$version"
  fi
}

# install_venv PATH/NAME.txt: makes .tools/NAME from a complete list of pins.
install_venv() {
  local pins=$1 venv
  venv=.tools/$(basename "$pins" .txt)
  if ! stamp_of "$pins" | cmp -s - "$venv/.stamp"; then
    install_uv
    python3 -m venv --clear --without-pip "$venv"
    .tools/uv/bin/uv pip install --quiet --python "$venv/bin/python" --requirement "$pins"
    stamp_of "$pins" >"$venv/.stamp"
  fi
}

install_node_modules() {
  local folder pins
  for folder in tests tests/interop/js; do
    pins=("$folder/package.json" "$folder/package-lock.json")
    if ! stamp_of "${pins[@]}" | cmp -s - "$folder/node_modules/.stamp"; then
      npm ci --prefix "$folder" --no-audit --no-fund
      stamp_of "${pins[@]}" >"$folder/node_modules/.stamp"
    fi
  done
}

install_chromium() {
  if command -v chromium >/dev/null; then return; fi
  if [[ $EUID -ne 0 ]] || ! command -v apt-get >/dev/null; then
    fail "The browser tests need chromium on PATH. On Debian: sudo apt-get install chromium"
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium
}
