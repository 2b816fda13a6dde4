#!/bin/sh
# Run the tests on Windows' own Python and git, under Wine. Arguments go to pytest.
#
# The first run, as root on Debian 12 with micromamba, installs Wine and builds the rest in $HANSARD_WINE.
# Wine is not Windows: confirm a failure in Microsoft's documentation before you change the product for it.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
top=${HANSARD_WINE:-${XDG_CACHE_HOME:-$HOME/.cache}/hansard-wine}
packages=$top/python/Lib/site-packages
compiler=x86_64-w64-mingw32-gcc

# Wine shows this system's files as drive Z.
windows_path() {
    printf 'Z:%s' "$1" | tr / '\134'
}

# Python gets Microsoft's own C library, which lies beside it, in place of Wine's.
in_prefix() {
    env -i PATH=/usr/bin:/bin HOME="$top" LC_CTYPE=C.UTF-8 WINEPREFIX="$top/prefix" WINEDEBUG=-all \
        WINEDLLOVERRIDES='mscoree,mshtml,conhost.exe,winedevice.exe=;ucrtbase=n,b' "$@"
}

install_wine() {
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends \
        wine wine64 gcc-mingw-w64-x86-64-win32 libz-mingw-w64-dev dpkg-dev make gcc libc6-dev
}

# This git has no shell and no HTTP.
build_git() (
    mkdir -p "$top/apt/lists/partial" "$top/bin"
    cd "$top"
    sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/*.sources >apt/src.sources
    set -- -o Dir::Etc::SourceParts="$top/apt" -o Dir::Etc::SourceList=/dev/null -o Dir::State::Lists="$top/apt/lists"
    apt-get "$@" update -qq
    apt-get "$@" source -qq git
    cd git-2*/
    # MinGW's headers have lower-case names.
    sed -i -E 's/<(NTSecAPI|Psapi|tlHelp32)\.h>/<\L\1.h>/' wrapper.c compat/win32/trace2_win32_process_info.c
    # Git reaches a repository in a folder through `sh -c`. Without a shell, it has to start the other side itself.
    direct='conn->use_shell = 0, conn->git_cmd = 1, strvec_pushl(\&conn->args, prog + strlen("git-"), path + !!has_dos_drive_prefix(path + 1), NULL)'
    sed -i "s/^\t\t\(strvec_push(&conn->args, cmd.buf);\)/\t\tif (protocol != PROTO_SSH) $direct; else \1/" connect.c
    # Its test for a terminal of MSYS crashes on a pipe of this system.
    sed -i 's/^#ifdef DETECT_MSYS_TTY/#if 0/' compat/winansi.c
    # Nearly all of the tests' time goes into starting git. These keep it from loading Wine's fonts and ciphers.
    cat >>compat/win32/trace2_win32_process_info.c <<'END'
void *__stack_chk_guard = "guard";
void __stack_chk_fail(void) { abort(); }
static DWORD wait_for(DWORD count, const HANDLE *handles, BOOL all, DWORD time)
{ return count ? WaitForMultipleObjects(count, handles, all, time) : (Sleep(time), WAIT_TIMEOUT); }
static BOOL no_message(void) { return FALSE; }
void *__imp_MsgWaitForMultipleObjects = wait_for, *__imp_PeekMessageA = no_message,
     *__imp_TranslateMessage = no_message, *__imp_DispatchMessageA = no_message;
END
    make -s -j2 uname_S=MINGW uname_R=3.0 uname_M=x86_64 MSYSTEM=MINGW64 CC=$compiler AR=x86_64-w64-mingw32-ar \
        RC="x86_64-w64-mingw32-windres -O coff" CFLAGS="-O0 -w" LDFLAGS="-static -municode -fstack-protector" \
        USE_LIBPCRE= USE_NED_ALLOCATOR= NO_OPENSSL=1 NO_CURL=1 NO_EXPAT=1 NO_GETTEXT=1 NO_ICONV=1 NO_TCLTK=1 \
        NO_PERL=1 NO_PYTHON=1 git.exe
    cp git.exe ../bin/
)

install_python() {
    CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$top/python" --platform win-64 \
        --override-channels --channel conda-forge python=3.11 || test -e "$top/python/python.exe"
}

# Wine starts a program with two forks, which copy pytest's page tables. A vfork shares its parent's environment,
# so Wine's strings must be copied into that.
build_vfork() {
    gcc -shared -fPIC -Wl,-z,now -x c - -o "$top/vfork.so" <<'END'
#include <stdlib.h>
#include <string.h>
__asm__(".globl fork; .type fork, @function; fork: jmp vfork@PLT");
int putenv(char *setting) {
    char *name = strdup(setting), *value = strchr(name, '=');
    int failed = value ? (*value = 0, setenv(name, value + 1, 1)) : unsetenv(name);
    free(name);
    return failed;
}
END
}

make_prefix() {
    in_prefix wine winecfg -v win10
    # Every program would search this list as it starts.
    in_prefix wine reg delete 'HKLM\Software\Microsoft\Windows NT\CurrentVersion\Time Zones' /f
    # Wine hides /dev in drive Z.
    ln -sfn /dev/shm "$top/prefix/dosdevices/s:"
    # Wheels written in Rust need ProcessPrng, which Wine 8 lacks.
    $compiler -shared -x c - -o "$top/prefix/drive_c/windows/system32/bcryptprimitives.dll" -ladvapi32 <<'END'
#include <windows.h>
BOOLEAN WINAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
END
}

install_packages() {
    # pip reads markers for the system that it runs on, so what libraries need on Windows is named here.
    python3 -m pip install --quiet --upgrade --target "$packages" --platform win_amd64 --python-version 3.11 \
        --only-binary=:all: "${checkout}[dev]" pytest-timeout pywin32 colorama tzdata
    # The checkout takes the place of the copy.
    (cd "$packages" && rm -r backup hansard memory restore)
    cp "$checkout/pyproject.toml" "$top/installed.toml"
}

{ test -x /usr/bin/wine && test -x /usr/bin/$compiler; } || install_wine
test -e "$top/bin/git.exe" || build_git
test -e "$top/python/python.exe" || install_python
test -e "$top/vfork.so" || build_vfork
test -e "$top/prefix/drive_c/windows/system32/bcryptprimitives.dll" || make_prefix
cmp -s "$checkout/pyproject.toml" "$top/installed.toml" || install_packages
windows_path "$checkout" >"$packages/hansard.pth"

scratch=$(mktemp -d /dev/shm/hansard.XXXXXX)
trap 'in_prefix wineserver --kill || true; rm -rf "$scratch"' EXIT
at=$(windows_path "$top")
model=$(windows_path "${HANSARD_TEST_MODEL:-$checkout/.venv/share/hansard-test-model}")
cd "$checkout"
# The server needs a real fork, so it is started by itself.
in_prefix wineserver --wait
in_prefix wineserver --persistent
# With random addresses, one program in many thousands fails to start.
# Python under Wine does not start with a file as its output, so it gets a pipe, and its status goes round that.
{
    in_prefix LD_PRELOAD="$top/vfork.so" WINEPATH="$at\\bin;$at\\python;$at\\python\\Library\\bin" \
        HANSARD_TEST_MODEL="$model" setarch --addr-no-randomize wine "$top/python/python.exe" \
        -m pytest --basetemp="S:/${scratch#/dev/shm/}/t" --numprocesses=auto --timeout=900 "$@" 2>&1 ||
        echo $? >"$scratch/status"
    in_prefix wineserver --kill # Wine's own programs hold the pipe too.
} | cat
exit "$(cat "$scratch/status" 2>/dev/null || echo 0)"
