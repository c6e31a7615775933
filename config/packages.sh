#!/bin/sh
# packages.sh check|install PURPOSE...
# Names, or installs, the packages in packages.txt that those purposes need and that are missing.
set -eu
action=$1
shift
list=$(dirname "$0")/packages.txt

if ! command -v dpkg-query >/dev/null; then
    echo "This system has no dpkg: install the equivalents of $list yourself." >&2
    exit 0
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=$(for purpose; do sed -n "s/^$purpose //p" "$list"; done | sort -u |
    grep -vxF "$installed" | tr '\n' ' ')
[ -n "$missing" ] || exit 0

if [ "$action" = check ]; then
    echo "These packages are missing: $missing" >&2
    echo "Install them with: sudo apt-get install $missing" >&2
    exit 1
fi

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "Installing $missing"
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 $missing
