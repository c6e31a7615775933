#!/bin/sh
# manual.sh PROGRAM: prints the man page of kiln or kilnd, made from the program's own help.
set -eu
program=$1

# Turns help into roff. Its titles, which end in a colon, go under the macro $1.
to_roff() {
    sed -e 's/\\/\\e/g; s/-/\\-/g' -e 's/`\([^`]*\)`/\\fB\1\\fR/g' -e "s/'/\\\\(aq/g" |
        awk -v title="$1" '
        function end_example() { if (in_example) print ".EE\n.RE"; in_example = 0 }
        /^$/ { end_example(); wants_paragraph = 1; next }
        /^Usage: / { print ".PP\n\\fB" substr($0, 8) "\\fR"; wants_paragraph = 1; next }
        /^[A-Z][^.]*:$/ && wants_paragraph {
            text = substr($0, 1, length($0) - 1)
            print title == ".SH" ? ".SH " toupper(text) : ".PP\n.I " text
            is_list = text !~ /^Example/; wants_paragraph = 0; next
        }
        /^      / && is_list { sub(/^ +/, ""); print "\\&" $0; next }
        /^  / && (is_list || /^  \\-/) {
            term = substr($0, 3); text = ""; wants_paragraph = 0
            if (match(term, /  +/)) {
                text = substr(term, RSTART + RLENGTH); term = substr(term, 1, RSTART - 1)
            }
            print ".TP\n\\fB" term "\\fR" (text == "" || text ~ /^\(/ ? " " : "\n\\&") text; next
        }
        /^  / { if (!in_example++) print ".RS 4\n.EX"; print "\\&" substr($0, 3); next }
        { end_example(); if (wants_paragraph) print ".PP"; wants_paragraph = 0; print "\\&" $0 }
        END { end_example() }'
}

# begin NAME SECTION SUMMARY
begin() {
    printf '.TH %s %s "" "%s" "Kiln"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n' \
        "$(echo "$1" | tr '[:lower:]' '[:upper:]')" "$2" "$version" "$1" "$3"
    "$program" --help | sed '1a\
\
Description:' | to_roff .SH
}

# entry TERM TEXT
entry() {
    printf '.TP\n.B %s\n%s\n' "$1" "$2"
}

version=$("$program" --version)
if [ "${program##*/}" = kiln ]; then
    begin kiln 1 'compile image pipelines, and run pictures through them'
    echo '.SH THE COMMANDS IN FULL'
    for command in $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        echo ".SS kiln $command"
        "$program" "$command" --help | to_roff .I
    done
    echo '.SH ENVIRONMENT'
    entry KILN_SOCKET "The daemon's socket, for the commands that need a daemon."
    entry XDG_CACHE_HOME 'Compiled code is kept in its folder kiln.'
    other='kilnd (8)'
else
    begin kilnd 8 'serve image pipelines to cameras and batch jobs'
    echo '.SH FILES'
    entry "$SYSCONFDIR/kiln/kilnd.conf" 'The configuration that kilnd.service reads.'
    entry "$SYSCONFDIR/kiln/pipelines/" "The service's specs."
    entry /run/kiln/kilnd.sock "The service's socket, for the group kiln."
    other='kiln (1)'
fi
printf '.SH EXIT STATUS\n0 for success, 1 for a failure, and 2 for wrong usage.\n'
printf '.SH SEE ALSO\n.BR %s,\nand the manual in\n.I %s\n' "$other" "$PREFIX/share/doc/kiln"
