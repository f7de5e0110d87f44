# Set-up shared by the scripts in this folder, for Debian 12 and 13.
# shellcheck shell=bash

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# refuse_system REASON
refuse_system() {
    die "$1. scripts/serve and scripts/test need Debian 12 or 13, and .ci/run Debian 12."
}

# install_packages PACKAGE...: asks for root only if one is missing.
install_packages() {
    local package missing=()
    command -v apt-get >/dev/null || refuse_system "This system has no apt-get"
    for package; do
        if [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} > 0)); then
        say "Installing ${missing[*]}"
        as_root apt-get update -qq
        for package in "${missing[@]}"; do
            [[ $(apt-cache show "$package" 2>/dev/null) ]] || refuse_system "apt has no $package"
        done
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
    fi
}

BUILD_LIBRARIES=(libmicrohttpd-dev libcjson-dev libopenblas-pthread-dev libsleef-dev
    libfast-float-dev libdragonbox-dev libsqlite3-dev libpq-dev libxxhash-dev libgnutls28-dev
    libcurl4-gnutls-dev libexpat1-dev libzip-dev zlib1g-dev)

# install_build_packages [PACKAGE...]: what the build needs, and any others, in one go.
install_build_packages() {
    install_packages build-essential cmake ninja-build pkg-config "${BUILD_LIBRARIES[@]}" "$@"
}

# install_python_packages VENV REQUIREMENTS: does nothing if that file was installed as it is now.
install_python_packages() {
    local venv=$1 requirements=$2
    local installed=$venv/installed-${requirements##*/}
    if ! cmp -s "$requirements" "$installed"; then
        install_packages python3-venv ca-certificates
        say "Installing ${requirements#"$ROOT"/} into ${venv#"$ROOT"/}"
        [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
        "$venv/bin/pip" install --quiet --requirement "$requirements"
        cp "$requirements" "$installed"
    fi
}

# deploy/compose.yaml has the same. 4.18 stalls writes for 15 s after each start.
SEAWEEDFS_VERSION=4.09

# The tests' S3 server, which Debian does not package.
install_seaweedfs() {
    local prefix=$ROOT/.cache/seaweedfs
    if [[ $("$prefix/bin/weed" version 2>/dev/null) == *" $SEAWEEDFS_VERSION "* ]]; then
        return
    elif ! command -v micromamba >/dev/null; then
        say "There is no micromamba to install SeaweedFS, so the tests that need S3 will be skipped"
        return
    fi
    say "Installing SeaweedFS $SEAWEEDFS_VERSION into ${prefix#"$ROOT"/}"
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
        "seaweedfs==$SEAWEEDFS_VERSION" >&2
}

set_up_tests() {
    install_build_packages libcmocka-dev curl jq postgresql pgbouncer haproxy prometheus openssl nodejs \
        golang-go
    install_python_packages "$ROOT/.venv" "$ROOT/requirements/test.txt"
    install_seaweedfs
}

install_javascript_tools() {
    install_packages node-typescript
    # Node from its own makers comes with npm, and conflicts with Debian's.
    command -v npm >/dev/null || install_packages npm
}

set_up_acceptance() {
    set_up_tests
    install_packages chromium fonts-dejavu-core openjdk-17-jdk-headless php-cli \
        dpkg-dev file mandoc git qemu-user python3-vega-datasets
    install_javascript_tools
    install_python_packages "$ROOT/.venv" "$ROOT/requirements/acceptance.txt"
}

# configure FOLDER [CMAKE_OPTION...]: a folder made earlier keeps its generator, as -G would not.
# nvcc takes minutes, so the CUDA back end is left out where there is no GPU, unless an option asks.
configure() {
    local cuda=OFF
    if nvidia-smi --list-gpus &>/dev/null; then cuda=ON; fi
    CMAKE_GENERATOR=Ninja cmake -S "$ROOT" -B "$ROOT/$1" --log-level=WARNING \
        -DTENSORD_CUDA="$cuda" "${@:2}" >&2
}

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
    say "Building $2 in $1/"
    configure "$1" "${@:3}"
    cmake --build "$ROOT/$1" --target "$2" --parallel "$(nproc)" >&2
}

# run_unit_tests FOLDER [CTEST_OPTION...]
run_unit_tests() {
    ctest --test-dir "$ROOT/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}

# run_http_tests FOLDER [PYTEST_OPTION...]: there are more workers than cores, since many tests wait
# for leases, time-outs and disks.
run_http_tests() {
    # NumPy's own threads would spin on the cores that the servers need.
    OPENBLAS_NUM_THREADS=1 TEST_BINARY=$ROOT/$1/tensord env --chdir="$ROOT" \
        .venv/bin/pytest --quiet --numprocesses "$(($(nproc) + 2))" --dist loadgroup "${@:2}"
}
