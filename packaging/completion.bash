# shellcheck shell=bash
# Completion for jobtop and jobtopd. Commands, options and their choices are all read from --help.

_jobtop() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command=() words=
  if ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} =~ ^[a-z][a-z-]*$ ]]; then command=("${COMP_WORDS[1]}"); fi
  if [[ $before == -u || $before == --user ]]; then
    words=$(compgen -u -- "$word")
  elif [[ $word == -* ]]; then
    words=$("$1" "${command[@]}" --help 2>/dev/null | sed -nE 's/^  (-[a-zA-Z], *)?(--[a-z-]+).*/\2/p')
  elif [[ $before =~ ^--[a-z-]+$ ]]; then
    # The help writes an option's choices in lower case, as in "--format text|json".
    words=$("$1" "${command[@]}" --help 2>/dev/null |
      sed -nE "s/^  (-[a-zA-Z], *)?$before ([a-z|]+)( .*)?$/\2/p" | tr '|' ' ')
  elif ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && $before == help ]]; then
    words=$("$1" --help 2>/dev/null | sed -nE '/^Commands:$/,/^$/ s/^  ([a-z-]+)( .*)?$/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _jobtop jobtop jobtopd
