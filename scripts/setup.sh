# Sourced by the other scripts, from the project's root: packages, the build and Python
# environments. Set CONFIGURE_FLAGS to configure the build afresh with those flags.
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/headrace-dev
jobs=$(nproc)

build_packages=(build-essential autoconf automake libtool pkg-config liburing-dev zlib1g-dev
    libzstd-dev libisal-dev libjemalloc-dev check libjansson-dev libinih-dev libjpeg-dev libspng-dev
    libcurl4-openssl-dev libexpat1-dev liblzma-dev libbz2-dev liblz4-dev libsnappy-dev libbrotli-dev
    libpcre2-dev libutf8proc-dev nettle-dev libwebp-dev)
python_packages=(python3 python3-dev python3-venv)
# shellcheck disable=SC2034
{
    # With both installed, Debian's mpirun is Open MPI's, and MPICH's is mpirun.mpich.
    test_packages=("${python_packages[@]}" groff-base git openmpi-bin mpich nginx-light curl openssl
        xz-utils bzip2 lz4 zstd cmake libck-dev libconcurrentqueue-dev)
    lint_packages=("${python_packages[@]}" clang-format clang-tidy git libck-dev shellcheck)
    model_packages=(spin)
    aarch64_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
}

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
    for package in "${missing[@]}"; do
        # What configure found before is out of date.
        [[ " ${build_packages[*]} " != *" $package "* ]] || rm -f build/Makefile
    done
}

# Install what the build needs, and any further packages named.
install_build_packages() {
    install_packages "${build_packages[@]}" "$@"
}

# configure_in FOLDER FLAG...
configure_in() {
    step "Configuring $1"
    quietly flock configure.ac autoreconf -i
    mkdir -p "$1"
    quietly env -C "$1" "$(realpath --relative-to="$1" configure)" "${@:2}"
}

# Install as install_build_packages does, and configure the build under build/.
configure_build() {
    install_build_packages "$@"
    [[ -f configure && -f build/Makefile && -z ${CONFIGURE_FLAGS:-} ]] && return
    local flags
    read -ra flags <<<"${CONFIGURE_FLAGS:-}"
    configure_in build "${flags[@]}"
}

build() {
    step "Building"
    quietly make -C build -j"$jobs" "$@"
}

from_pypi() {
    quietly python3 -m venv "$1"
    quietly "$1/bin/python" -m pip install --no-cache-dir "${@:2}"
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

# test_environment small | large is the environment of pytest; the large one has the frameworks.
test_environment() {
    local packages=('pytest>=8' numpy pillow webdataset)
    if [[ $1 == small ]]; then
        python_environment from_pypi "${packages[@]}" pyarrow pandas 'tokenizers>=0.23.1,<0.24' \
            boto3 google-auth requests pytest-xdist
    elif command -v micromamba >/dev/null; then
        python_environment from_conda_forge python=3.11 "${packages[@]}" tensorflow-cpu \
            pytorch-cpu jax minio-server torchvision transformers accelerate lightning torchdata \
            mpi4py mpich
    else
        python_environment from_pypi "${packages[@]}" tensorflow torch jax torchvision \
            transformers accelerate lightning torchdata mpi4py mpich
    fi
    [[ $1 == large ]] || return 0
    (
        flock 9
        quietly "$environment/bin/python" -m pip install pytest-xdist
        # The writers of tables come as their makers build them.
        quietly "$environment/bin/python" -m pip install pyarrow pandas polars duckdb datasets
        # The SDKs give credentials, and moto stands in for the service that hands out roles.
        quietly "$environment/bin/python" -m pip install boto3 google-auth requests moto flask \
            flask-cors
        # Only its loader's interface is tested, and what the rest depends on needs a GPU.
        quietly "$environment/bin/python" -m pip install --no-deps torchtitan==0.4.0
    ) 9>"$environment.lock"
}
