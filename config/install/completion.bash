# Bash completion for kiln and kilnd. Every word comes from the programs' own help.

# Offers those of the lines on standard input that begin with $1.
_kiln_offer() {
    local word
    while IFS= read -r word; do
        [[ $word == "$1"* ]] && COMPREPLY+=("$word")
    done
}

_kiln_offer_files() {
    compopt -o filenames 2>/dev/null
    _kiln_offer "" < <(compgen "$@")
}

_kiln() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=() help value
    COMPREPLY=()
    if [[ ${program##*/} == kiln ]]; then
        if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
            _kiln_offer "$word" < <("$program" --help |
                sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' && printf '%s\n' --help --version)
            return
        fi
        command=("${COMP_WORDS[1]}")
    fi
    help=$("$program" "${command[@]}" --help 2>/dev/null)
    [[ $previous == -o ]] && previous=--output
    [[ $previous =~ ^--[a-z-]+$ ]] &&
        value=$(sed -nE "s/^  (-., )?$previous ([^ ]+).*/\2/p" <<<"$help")

    if [[ $value == *'|'* ]]; then
        _kiln_offer "$word" <<<"${value//|/$'\n'}"
    elif [[ $value == DIR ]]; then
        _kiln_offer_files -d -- "$word"
    elif [[ $value && $value != PATH && $value != FILE ]]; then
        return
    elif [[ $word == -* ]]; then
        _kiln_offer "$word" < <(grep -oE '^  (-[-a-z]+, )*--[a-z-]+' <<<"$help" |
            grep -oE -- '--[a-z-]+')
    elif ((COMP_CWORD == 2)) && [[ $help == "Usage: kiln ${command[*]} PIPELINE"* ]]; then
        _kiln_offer "$word" < <("$program" list | sed -n '2,/^$/s/^  \([^ (]\+\).*/\1/p')
        _kiln_offer_files -o plusdirs -f -X '!*.kiln' -- "$word"
    else
        _kiln_offer_files -f -- "${word#=}"
    fi
    return 0
}

complete -F _kiln kiln kilnd
