# shellcheck shell=bash
# An emulated 64-bit Arm machine: the system's own release of Debian, on a kernel that is built here.
# User-mode emulation would not do. It has the host's pages, and lacks the calls that the search uses.
# shellcheck source=ci/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

ARM=$PWD/build-arm
ARM_ROOT=$ARM/root
ARM_KERNEL=$ARM/Image-${ARM_PAGE_KIB:=64}k
ARM_PACKAGES=(base-files base-passwd bash dash coreutils diffutils findutils grep sed mawk mount
    util-linux procps libc-bin tzdata gcc g++ clang libc6-dev pkgconf meson python3 python3-numpy
    python3-pytest python3-venv check libdw-dev libjansson-dev libsqlite3-dev libopenblas-dev
    libjemalloc-dev libmimalloc-dev libgoogle-perftools-dev libtbb-dev)

# arm_download FOLDER PACKAGE... fetches them with all that they need. The system's apt is left as it is.
arm_download() {
    local folder=$1 state=$ARM/apt
    shift
    mkdir -p "$state/lists/partial" "$folder/partial"
    : >"$state/status"
    # shellcheck disable=SC2016 # apt-get expands these.
    apt-get indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' |
        grep -E " $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)(-[a-z]+)? main$" |
        sort -u >"$state/sources.list"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state" -o "Dir::Cache::archives=$folder" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" autoclean
    "${apt[@]}" install --yes --download-only --no-install-recommends "$@" >/dev/null
}

# arm_unpack FOLDER PACKAGE_FILE...
arm_unpack() {
    local package
    for package in "${@:2}"; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$1"
    done
}

# Debian has no kernel with pages of 64 KiB. One with no more than the tests need builds in minutes.
install_arm_kernel() {
    [[ ! -f $ARM_KERNEL ]] || return 0
    say "Building a kernel with pages of $ARM_PAGE_KIB KiB"
    install_packages make flex bison bc
    local work=$ARM/kernel
    local options=("ARM64_${ARM_PAGE_KIB}K_PAGES" ARM64_VA_BITS_48 ARM64_PTR_AUTH ARM64_BTI ARM64_SVE
        SMP PRINTK BUG TTY SERIAL_AMBA_PL011 SERIAL_AMBA_PL011_CONSOLE UNIX98_PTYS RTC_CLASS RTC_HCTOSYS
        RTC_DRV_PL031 VIRTIO_MENU VIRTIO_MMIO NET INET UNIX NET_9P NET_9P_VIRTIO NETWORK_FILESYSTEMS 9P_FS
        BINFMT_ELF BINFMT_SCRIPT COREDUMP MULTIUSER PROC_FS PROC_SYSCTL PROC_PAGE_MONITOR PROC_CHILDREN
        SYSFS DEVTMPFS DEVTMPFS_MOUNT SHMEM TMPFS SYSVIPC FUTEX EPOLL SIGNALFD TIMERFD EVENTFD
        POSIX_TIMERS HIGH_RES_TIMERS FILE_LOCKING ADVISE_SYSCALLS MEMBARRIER RSEQ CROSS_MEMORY_ATTACH
        SECCOMP SECCOMP_FILTER TRANSPARENT_HUGEPAGE TRANSPARENT_HUGEPAGE_MADVISE SLUB BASE_FULL)
    rm -rf "$work"
    mkdir -p "$work"
    arm_download "$work/packages" linux-source
    arm_unpack "$work" "$work"/packages/linux-source-*.deb
    tar -x --strip-components=1 -C "$work" -f "$work"/usr/src/linux-source-*.tar.xz
    local make=(make -s -C "$work" ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
    printf 'CONFIG_%s=y\n' EXPERT CC_OPTIMIZE_FOR_SIZE "${options[@]}" >"$work/wanted"
    "${make[@]}" KCONFIG_ALLCONFIG=wanted allnoconfig
    # An option whose prerequisite is missing is dropped in silence.
    grep -vxFf "$work/.config" "$work/wanted" | sed 's/^/This kernel lacks /' >&2 || true
    "${make[@]}" -j "$(nproc)" Image
    cp "$work/arch/arm64/boot/Image" "$ARM_KERNEL"
    rm -rf "$work"
}

# The packages are only unpacked, so this makes the few links that their scripts would.
install_arm_root() {
    [[ $(cat "$ARM_ROOT/made-with" 2>/dev/null) != "${ARM_PACKAGES[*]}" ]] || return 0
    say "Unpacking Debian for Arm into ${ARM_ROOT#"$PWD/"}/"
    local libraries=$ARM_ROOT/usr/lib/aarch64-linux-gnu link
    rm -rf "$ARM_ROOT"
    mkdir -p "$ARM_ROOT"/usr/{bin,sbin,lib}
    ln -s usr/{bin,sbin,lib} "$ARM_ROOT"
    arm_download "$ARM/packages" "${ARM_PACKAGES[@]}"
    arm_unpack "$ARM_ROOT" "$ARM"/packages/*.deb
    ln -sfr "$libraries"/openblas-pthread/lib* "$libraries"
    ln -sfr "$libraries"/openblas-pthread/pkgconfig/* "$libraries/pkgconfig"
    ln -sf gcc "$ARM_ROOT/usr/bin/cc"
    ln -sf g++ "$ARM_ROOT/usr/bin/c++"
    ln -sf mawk "$ARM_ROOT/usr/bin/awk"
    cp "$ARM_ROOT/usr/share/base-passwd/passwd.master" "$ARM_ROOT/etc/passwd"
    # The cross-compiler would follow an absolute link out of the folder.
    find "$libraries" -lname '/*' | while read -r link; do
        ln -sfnr "$ARM_ROOT$(readlink "$link")" "$link"
    done
    echo "${ARM_PACKAGES[*]}" >"$ARM_ROOT/made-with"
}

install_arm_machine() {
    install_packages gcc g++-aarch64-linux-gnu qemu-system-arm qemu-user xz-utils
    install_arm_kernel
    install_arm_root
}

# on_arm COMMAND... starts the machine, runs that in the checkout, and returns its status.
on_arm() {
    local job status share=security_model=none,multidevs=remap
    local mounting=trans=virtio,cache=loose,msize=512000
    local booting='loglevel=0 panic=-1 norandmaps'
    job=$(mktemp -d "$ARM_ROOT/job.XXXXXX")
    cat >"$job/init" <<END
#!/bin/bash
export PATH=/usr/bin:/usr/sbin HOME=/tmp LANG=C.UTF-8 TERM=dumb CI=${CI:-}
mkdir -p /dev/pts /dev/shm && ln -s /proc/self/fd /dev/fd
mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm && mount -t tmpfs tmp /tmp
mkdir -p ${PWD@Q} && mount -t 9p -o $mounting checkout ${PWD@Q} && cd ${PWD@Q}
# As in a container, the tests' compilers and tools are found under the same names as outside.
mkdir -p ${ARM_ROOT@Q} && mount --bind / ${ARM_ROOT@Q}
stty -onlcr
setsid --wait ${*@Q} </dev/null 2>&1 | cat
echo "\${PIPESTATUS[0]}" >/${job##*/}/status
sync
END
    chmod +x "$job/init"
    # When init ends, the kernel panics and the emulator with it. With fixed addresses, what it has
    # translated for one process serves the next.
    qemu-system-aarch64 -machine virt,gic-version=3 -cpu "${ARM_CPU:-neoverse-n1}" \
        -smp "${ARM_CORES:-1}" -m 8G -nodefaults -display none -serial stdio -no-reboot \
        -fsdev "local,id=root,path=$ARM_ROOT,$share" -device virtio-9p-device,fsdev=root,mount_tag=root \
        -fsdev "local,id=checkout,path=$PWD,$share" \
        -device virtio-9p-device,fsdev=checkout,mount_tag=checkout -kernel "$ARM_KERNEL" \
        -append "root=root rootfstype=9p rootflags=$mounting rw $booting init=/${job##*/}/init" \
        </dev/null
    status=$(cat "$job/status" 2>/dev/null || echo 2)
    rm -rf "$job"
    return "$status"
}
