#!/bin/sh
# Includes point one way, daemon -> compiler -> runtime, and LLVM stays in compiler/llvm/.
set -u
status=0

# forbid REASON PATTERN FOLDER...
forbid() {
    reason=$1 pattern=$2
    shift 2
    if grep -rnE --include='*.[ch]' "^ *# *include *[\"<]($pattern)" "$@"; then
        echo "error: $reason" >&2
        status=1
    fi
}

forbid "runtime/ includes only itself" 'compiler/|daemon/|config/|tests/' runtime
forbid "compiler/ includes only itself and runtime/" 'daemon/|config/|tests/' compiler
forbid "the product includes nothing from tests/" 'tests/' daemon config
forbid "the client library needs no compiler" 'compiler/' daemon/client
forbid "LLVM appears only in compiler/llvm/" 'llvm' --exclude-dir=llvm runtime compiler daemon config
forbid "an include is a path from the top level" '\.\./' runtime compiler daemon config tests
exit $status
