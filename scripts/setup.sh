# Sourced by the other scripts, from the project's root: packages, the build and Python
# environments. Set CONFIGURE_FLAGS to configure the build afresh with those flags.
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/headrace-dev
jobs=$(nproc)

step() {
    printf '== %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

# Run a command, and show what it printed only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    die "failed: $*"
}

# Install those of the named Debian packages that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        step "This is not Debian or Ubuntu; assuming that you have the like of: $*"
        return
    fi
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    for package; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed'* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    step "Installing ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update >/dev/null || true
    quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
    # What configure found before is out of date.
    rm -f build/Makefile
}

# Install what the build needs, and any further packages named.
install_build_packages() {
    install_packages build-essential autoconf automake libtool pkg-config liburing-dev \
        zlib1g-dev libzstd-dev libisal-dev libjemalloc-dev check libjansson-dev libinih-dev \
        libjpeg-dev libspng-dev libcurl4-openssl-dev libexpat1-dev "$@"
}

# That, and configure the build under build/.
configure_build() {
    install_build_packages "$@"
    [[ -f configure && -f build/Makefile && -z ${CONFIGURE_FLAGS:-} ]] && return
    step "Configuring"
    local flags
    read -ra flags <<<"${CONFIGURE_FLAGS:-}"
    quietly autoreconf -i
    mkdir -p build
    quietly env -C build ../configure "${flags[@]}"
}

build() {
    step "Building"
    quietly make -C build -j"$jobs" "$@"
}

from_pypi() {
    quietly python3 -m venv "$1"
    quietly "$1/bin/python" -m pip install "${@:2}"
}

from_conda_forge() {
    quietly micromamba create --yes --prefix "$1" --override-channels -c conda-forge "${@:2}"
}

# python_environment INSTALLER PACKAGE... sets $environment to a folder that has those packages.
# It is named after the request, so a changed list makes a new one.
python_environment() {
    environment=$cache/$(echo "$* $(python3 --version)" | sha256sum | cut -c1-16)
    mkdir -p "$cache"
    (
        flock 9
        [[ -f $environment/.ready && -x $environment/bin/python ]] && exit
        step "Installing ${*:2} into $environment"
        rm -rf "$environment"
        "$1" "$environment" "${@:2}"
        touch "$environment/.ready"
    ) 9>"$environment.lock"
}
