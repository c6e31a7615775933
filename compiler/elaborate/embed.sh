#!/bin/sh
# Writes the C table that holds the given files of pipelines/.
set -eu

echo '#include "compiler/elaborate/library.h"'
echo 'const struct embedded_spec embedded_specs[] = {'
for path in "$@"; do
    echo "{ \"${path#pipelines/}\", (const char *)(const unsigned char[]){"
    od -An -v -tu1 "$path" | sed 's/[0-9][0-9]*/&,/g'
    echo '0 } },'
done
echo '{ 0 } };'
