# shellcheck shell=bash
# Completion for jobtop and jobtopd. Commands and options come from --help, so they cannot go stale.

_jobtop() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command=() words=
  if ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} =~ ^[a-z]+$ ]]; then command=("${COMP_WORDS[1]}"); fi
  case $before in
    --format)
      case ${command[*]} in
        summary | run | epilogue) words='text json csv html seff' ;;
        acct) words='text json csv html' ;;
        *) words='text json' ;;
      esac ;;
    --sort) words='cpu memory time pid name' ;;
    --by) if [[ ${command[*]} == acct ]]; then words='user group account queue month'; else words=name; fi ;;
    -u | --user) mapfile -t COMPREPLY < <(compgen -u -- "$word"); return ;;
    *)
      if [[ $word == -* ]]; then
        words=$("$1" "${command[@]}" --help 2>/dev/null | grep -oE -- '^ +(-[a-zA-Z], *)?--[a-z-]+' | grep -oE -- '--[a-z-]+')
      elif ((COMP_CWORD == 1)); then
        words=$("$1" --help 2>/dev/null | sed -nE '/^S[a-zA-Z]+:$/,$ s/^  ([a-z]+)  .*/\1/p')
      fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _jobtop jobtop jobtopd
