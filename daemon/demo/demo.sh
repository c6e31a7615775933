#!/bin/sh
# demo.sh PROGRAMS RESULTS
# Draws a bent chessboard, straightens it through a daemon, and puts the two side by side.
set -eu
here=$(dirname "$0")
kiln=$1/kiln
kilnd=$1/kilnd
results=$2

# A socket's path is short, so it cannot live beside the results.
scratch=$(mktemp -d)
socket=$scratch/kiln.sock
daemon=
stop() {
    if [ -n "$daemon" ] && kill "$daemon" 2>/dev/null; then
        wait "$daemon" || true
    fi
    rm -rf "$scratch"
}
trap stop EXIT
trap 'exit 1' INT TERM HUP
mkdir -p "$results"

echo "Drawing a chessboard as a wide-angle lens sees it"
"$kiln" run "$here/chessboard.kiln" -o "$results/before.png" --cache "$scratch/cache"

echo "Starting kilnd"
"$kilnd" --socket "$socket" --state "$scratch/state" --cache "$scratch/cache" \
    2>"$results/kilnd.log" &
daemon=$!
tries=0
until "$kiln" list --socket "$socket" >/dev/null 2>&1; do
    tries=$((tries + 1))
    if [ "$tries" -gt 600 ] || ! kill -0 "$daemon" 2>/dev/null; then
        echo "kilnd did not start:" >&2
        cat "$results/kilnd.log" >&2
        exit 1
    fi
    sleep 0.05
done

echo "Straightening it through the daemon"
set -- rectify "$results/before.png" --set "calibration=$here/camera.yaml" --socket "$socket"
"$kiln" run "$@" -o "$results/after.png"
"$kiln" bench "$@"
"$kiln" run "$here/side-by-side.kiln" "$results/before.png" "$results/after.png" \
    -o "$results/before-and-after.png" --cache "$scratch/cache"

kill "$daemon"
wait "$daemon"
daemon=
echo "Stopped kilnd. Look at $results/before-and-after.png"
