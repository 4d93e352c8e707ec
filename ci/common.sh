# shellcheck shell=bash
# What the scripts in ci/ share: installing what is missing, and building.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '\n== %s\n' "$*"; }

has_program() { command -v "$1" >/dev/null; }
has_library() { has_program pkg-config && pkg-config --exists "$1"; }
links_with() {
    has_program "$1" && echo 'int main(void) { return 0; }' | "$@" -x c - -o /dev/null 2>/dev/null
}
has_header() { has_program gcc && echo "#include <$1>" | gcc -E -x c - >/dev/null 2>&1; }
has_meson() { has_program meson && [[ $(meson --version) != 0.* ]]; }

# Whether the thing that a Debian package provides is there, however it was installed.
is_present() {
    case $1 in
    gcc) links_with gcc ;;
    ninja-build) has_program ninja ;;
    meson) has_meson ;;
    python3-venv) has_program python3 && python3 -c 'import ensurepip' 2>/dev/null ;;
    check) has_library check ;;
    libdw-dev) has_library libdw ;;
    libjansson-dev) has_library jansson ;;
    libzydis-dev) has_header Zydis/Zydis.h ;;
    libjemalloc-dev) has_library jemalloc ;;
    libmimalloc-dev) links_with gcc -lmimalloc ;;
    libgoogle-perftools-dev) links_with gcc -ltcmalloc_minimal ;;
    libtbb-dev) links_with gcc -ltbbmalloc ;;
    libsqlite3-dev) has_library sqlite3 ;;
    libgtest-dev) has_library gtest ;;
    libgmock-dev) has_library gmock ;;
    catch2) has_library catch2 ;;
    doctest-dev) [[ -f /usr/include/doctest/doctest.h ]] ;;
    libcmocka-dev) has_library cmocka ;;
    libxml2-utils) has_program xmllint ;;
    man-db) has_program man ;;
    time) type -P time >/dev/null ;;
    libopenblas-dev) has_library openblas ;;
    ocl-icd-opencl-dev) has_library OpenCL ;;
    pocl-opencl-icd) compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null ;;
    libclang-rt-dev) links_with clang -fsanitize=address ;;
    g++-aarch64-linux-gnu) has_program aarch64-linux-gnu-g++ ;;
    qemu-system-arm) has_program qemu-system-aarch64 ;;
    qemu-user) has_program qemu-aarch64 ;;
    xz-utils) has_program xz ;;
    *) has_program "$1" ;;
    esac
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Scripts may run side by side, as in the nightly. This holds the others up until its subshell ends.
take_turn() {
    exec 9<ci
    flock 9
}

install_packages() (
    take_turn
    local missing=() package
    for package in "$@"; do
        is_present "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if ! has_program apt-get || { ((EUID != 0)) && ! has_program sudo; }; then
        echo "Install these, given by their Debian names, and run this again: ${missing[*]}" >&2
        exit 2
    fi
    say "Installing with apt-get: ${missing[*]}"
    rm -f build*/configured-with # Meson has to look for its dependencies again.
    as_root apt-get update -qq
    # Ubuntu 22.04 has no such package; there the runtime comes with clang.
    apt-cache show libclang-rt-dev >/dev/null 2>&1 || missing=("${missing[@]/libclang-rt-dev/clang}")
    # Nor has it Zydis 4, which only `watch --step` on a native program needs.
    apt-cache show libzydis4.0 >/dev/null 2>&1 || missing=("${missing[@]/libzydis-dev/gcc}")
    # gcc only recommends the C library's headers.
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends libc6-dev "${missing[@]}" >/dev/null
)

PYTHON_TOOLS=$PWD/build-tools
export PATH=$PYTHON_TOOLS/bin:$PATH

# For tools that the system has too old, or not at all. They stay inside the checkout.
install_python_tools() (
    install_packages python3-venv
    take_turn
    say "Installing into ${PYTHON_TOOLS##*/}/ with pip: $*"
    [[ -x $PYTHON_TOOLS/bin/pip ]] || python3 -m venv "$PYTHON_TOOLS"
    "$PYTHON_TOOLS/bin/pip" install --quiet "$@"
)

# conda_environment FOLDER PACKAGE...; it is made anew when the list changes.
conda_environment() (
    local folder=$1 conda
    shift
    take_turn
    [[ $(cat "$folder/made-with" 2>/dev/null) != "$*" ]] || return 0
    conda=$(type -P micromamba mamba conda | head -n 1) || true
    if [[ -z $conda ]]; then
        echo "Install micromamba, mamba or conda, and run this again. It has to fetch: $*" >&2
        exit 2
    fi
    say "Installing into ${folder##*/}/ from conda-forge: $*"
    rm -rf "$folder"
    "$conda" create --quiet --yes --prefix "$folder" --override-channels -c conda-forge "$@" >/dev/null
    echo "$*" >"$folder/made-with"
)

# debian_source FOLDER PACKAGE unpacks the release that the system's package is made from, and names
# its archive in FOLDER/made-with. It leaves the system's lists of packages alone.
debian_source() {
    local folder=$1 lists=$PWD/build-sources/apt
    [[ ! -f $folder/made-with ]] || return 0
    say "Fetching the source of $2 with apt-get"
    mkdir -p "$lists/partial" "$folder"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$lists.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
        -o "APT::Sandbox::User=$(id -un)")
    (
        flock 9
        # shellcheck disable=SC2016 # apt-get expands these.
        apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' |
            grep -E " $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release) (main|universe)$" |
            sort -u >"$lists.list"
        "${apt[@]}" update
        cd "$folder"
        "${apt[@]}" source --tar-only "$2" >/dev/null
        tar --strip-components=1 -xf ./*.orig.tar.*z*
        echo ./*.orig.tar.* >made-with
    ) 9>"$lists.lock"
}

# The latest releases of what the system has older, and Unity, which is packaged only within others.
install_frameworks() {
    export TEST_NEW_FRAMEWORKS=$PWD/build-frameworks TEST_UNITY=$PWD/build-sources/cjson/tests/unity
    # Without them, their tests are skipped, except in CI.
    if [[ -n ${CI:-}$(type -P micromamba mamba conda) ]]; then
        conda_environment "$TEST_NEW_FRAMEWORKS" catch2=3.16 doctest=2.5 cmocka=2.0
    fi
    if [[ -n ${CI:-} ]] || has_program apt-get; then
        debian_source "$PWD/build-sources/cjson" cjson
    fi
}

PYTORCH=$PWD/build-pytorch

# From conda-forge, whose build for the CPU is a fraction of the size of pip's.
install_pytorch() {
    conda_environment "$PYTORCH" python=3.12 pytorch-cpu=2.13 'libblas=*=*openblas' numpy pip \
        pytest torchmetrics=1.9.0
}

LIBRARY_PACKAGES=(gcc g++ pkg-config ninja-build python3 libdw-dev libjansson-dev libsqlite3-dev
    libzydis-dev)
BUILD_PACKAGES=("${LIBRARY_PACKAGES[@]}" patch check libopenblas-dev ocl-icd-opencl-dev
    pocl-opencl-icd)
TEST_PACKAGES=(clang libclang-rt-dev libjemalloc-dev valgrind git cmake libgtest-dev libxml2-utils
    libgmock-dev man-db chromium libmimalloc-dev libgoogle-perftools-dev libtbb-dev time catch2 doctest-dev
    libcmocka-dev)

# install_with_meson PACKAGE...
install_with_meson() {
    local wanted=("$@")
    has_program meson || wanted+=(meson)
    install_packages "${wanted[@]}"
    has_meson || install_python_tools 'meson>=1.0'
    hash -r
}

# install_for_build [EXTRA_PACKAGE...]
install_for_build() { install_with_meson "${BUILD_PACKAGES[@]}" "$@"; }

install_for_tests() {
    install_for_build "${TEST_PACKAGES[@]}"
    compgen -G "$PYTHON_TOOLS/lib/*/site-packages/pytest_timeout.py" >/dev/null ||
        install_python_tools pytest pytest-xdist pytest-mock pytest-asyncio pytest-timeout pyyaml
    # Only for the OpenCL loader in its wheel, which is newer than the system's.
    local loader="$PYTHON_TOOLS/lib/*/site-packages/pyopencl/.libs/libOpenCL*"
    compgen -G "$loader" >/dev/null || install_python_tools --no-deps 'pyopencl>=2026.1.5'
    TEST_NEW_OPENCL_LOADER=$(compgen -G "$loader")
    export TEST_NEW_OPENCL_LOADER
    install_frameworks
}

# configure FOLDER [MESON_OPTION...]
configure() {
    local folder=$1 werror=false again=()
    shift
    [[ -z ${CI:-} ]] || werror=true
    local options=("-Dwerror=$werror" -Dengine=enabled -Dtests=enabled -Dopencl=enabled "$@")
    if [[ -f $folder/build.ninja ]]; then
        [[ $(cat "$folder/configured-with" 2>/dev/null) != "${options[*]}" ]] || return 0
        again=(--reconfigure)
    fi
    mkdir -p "$folder"
    if ! meson setup "${again[@]}" "$folder" "${options[@]}" >"$folder/setup.log" 2>&1; then
        cat "$folder/setup.log" >&2
        exit 2
    fi
    echo "${options[*]}" >"$folder/configured-with"
}

# On an older loader the OpenCL meter is blind. CI must not pass without it.
can_measure_opencl() {
    local loader
    loader=$(pkg-config --variable=libdir OpenCL)/libOpenCL.so
    if [[ -n ${CI:-} ]] || grep -qs OPENCL_LAYERS "$loader"; then
        return 0
    fi
    echo "Leaving out OpenCL: its meter needs ocl-icd 2.3 or later." >&2
    return 1
}

# build FOLDER [MESON_OPTION...]
build() {
    say "Building in $1/"
    configure "$@"
    ninja -C "$1" >"$1/build.log" 2>&1 || { tail -n 60 "$1/build.log" >&2 && exit 2; }
}

# run_tests FOLDER [MESON_TEST_ARGUMENT...]; Meson itself passes a run in which nothing ran.
run_tests() {
    local folder=$1 log=$1/tests.log status=0 passed failed skipped
    shift
    can_measure_opencl || set -- --no-suite device "$@"
    meson test -C "$folder" --print-errorlogs "$@" | tee "$log" || status=$?
    passed=$(awk '/^Ok:/ { n = $2 } END { print n + 0 }' "$log")
    failed=$(awk '/^(Fail|Timeout):/ { n += $2 } END { print n + 0 }' "$log")
    skipped=$(awk '/^Skipped:/ { n = $2 } END { print n + 0 }' "$log")
    echo "$passed passed, $failed failed, $skipped skipped"
    ((status == 0 && passed > 0))
}
