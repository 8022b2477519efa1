# shellcheck shell=bash disable=SC2154
# Sources env layers, and stops at the first failure. bash.py makes sense of what it reports.
#
# Before this file, bash.py defines __wy_loader, __wy_layers, __wy_lists and __wy_forced.
# Reports go to stdout and not to files, so a full disk cannot drop one. What envs print goes to
# stderr. Nothing here uses =~, which would overwrite the BASH_REMATCH that an env is about to read.

exec {__wy_out}>&1 >&2
declare -A __wy_copies=()
__wy_stack=() __wy_file="" __wy_command="" __wy_where="" __wy_depth=0

__wy_tell() { # kind, and three details. bash's own trace comes between reports.
  printf '\0%s\0%s\0%s\0%s\0' "$1" "${2-}" "${3-}" "${4-}" >&"$__wy_out"
}

__wy_fail() { # kind, place, detail
  __wy_tell failure "$@"
  exit 1
}

# A list can be written as an array or as quoted words, and may change form between lines.
__wy_as_words() {
  local -n __wy_list=$1
  [[ ${__wy_list[*]@a} == *a* ]] || return 0
  local __wy_word __wy_text=""
  for __wy_word in "${__wy_list[@]}"; do
    [[ $__wy_word != *[^[:alnum:]_./=:,+@%-]* ]] || __wy_word="'${__wy_word//\'/\'\\\'\'}'"
    __wy_text+="${__wy_text:+ }$__wy_word"
  done
  unset "$1"
  printf -v "$1" %s "$__wy_text"
}

__wy_as_array() {
  local -n __wy_list=$1
  [[ ${__wy_list[*]@a} != *a* && -v $1 ]] || return 0
  local __wy_text=$__wy_list
  unset "$1"
  declare -ga "$1=()"
  mapfile -d '' "$1" < <(printf %s "$__wy_text" | xargs -r printf '%s\0')
}

__wy_before() { # file, line, command
  local - __wy_name __wy_options=$-
  set +uxa
  [[ $1 != "$__wy_loader" && $1 != "$__wy_driver" ]] || return 0
  if ((BASH_SUBSHELL > __wy_depth)); then
    __wy_depth=$BASH_SUBSHELL
    # `export X=$(...)` hides the substitution's status, so catch it on the way out.
    if ((BASH_SUBSHELL == 1)) && [[ $__wy_command == @(export|declare|typeset|local|readonly)\ * ]]; then
      # shellcheck disable=SC2064
      trap "(( \$? == 0 )) || __wy_fail failed ${__wy_where@Q} ${__wy_command@Q}" EXIT
    fi
  fi
  ((BASH_SUBSHELL == 0)) || return 0
  # The command that has just run may not change an override.
  for __wy_name in "${!__wy_forced[@]}"; do
    unset "$__wy_name"
    export "$__wy_name=${__wy_forced[$__wy_name]}"
  done
  __wy_command=$3 __wy_where=${__wy_copies[$1]:-$1}:$2
  __wy_tell command "$__wy_where" "$3" "$__wy_options"
  # The defaults are most of the lines, and hold no array.
  [[ $1 != "${__wy_layers[0]}" ]] || return 0
  for __wy_name in "${__wy_lists[@]}"; do
    case $3 in
      *"$__wy_name+=("* | *"${__wy_name}["*) __wy_as_array "$__wy_name" ;;
      *"$__wy_name"*) __wy_as_words "$__wy_name" ;;
    esac
  done
}

__wy_error() { # status, file, line, command
  # A file that ends in `[[ ... ]] && X=1` makes `source` return 1, which is no failure.
  [[ $2 != "$__wy_loader" && $2 != "$__wy_driver" ]] || return 0
  ((BASH_SUBSHELL == 0)) || __wy_fail failed "$__wy_where" "$4"
  __wy_fail failed "${__wy_copies[$2]:-$2}:$3" "$4"
}

# Chooses the file that `source NAME` means, and leaves what to read in __wy_readable.
__wy_enter() {
  local - __wy_path=$1 __wy_open __wy_text
  set +xa
  if [[ $__wy_path != /* ]]; then
    __wy_path=$PWD/$1
    [[ ! -f ${__wy_file%/*}/$1 ]] || __wy_path=${__wy_file%/*}/$1
  fi
  [[ -r $__wy_path && ! -d $__wy_path ]] || __wy_fail missing "$__wy_where" "$1"
  for __wy_open in "${__wy_stack[@]}"; do
    [[ ! $__wy_open -ef $__wy_path ]] || __wy_fail loop "$__wy_where" "$1"
  done
  __wy_stack+=("$__wy_path")
  __wy_file=$__wy_path __wy_readable=$__wy_path
  [[ -f $__wy_path ]] || return 0
  ! IFS= read -r -d '' __wy_text <"$__wy_path" || __wy_fail binary "$__wy_path:1"
  if [[ $__wy_text == *$'\r'* || $__wy_text == $'\xef\xbb\xbf'* ]]; then
    __wy_text=${__wy_text#$'\xef\xbb\xbf'}
    __wy_text=${__wy_text//$'\r\n'/$'\n'}
    __wy_text=${__wy_text//$'\r'/$'\n'}
    # The clean copy must still find its siblings.
    exec {__wy_open}< <(printf %s "${__wy_text//BASH_SOURCE/__wy_file}")
    __wy_readable=/dev/fd/$__wy_open
    __wy_copies[$__wy_readable]=$__wy_path
    __wy_tell copy "$__wy_readable" "$__wy_path"
  fi
}

__wy_leave() {
  unset '__wy_stack[-1]'
  __wy_file=${__wy_stack[*]: -1}
}

__wy_driver=${BASH_SOURCE[0]}
# An alias, because inside a function an env's `declare` would make local variables.
shopt -s expand_aliases
alias source='builtin source "$__wy_loader"' .='builtin source "$__wy_loader"'
# Only the trace shows that an env exports a variable which already had that value.
BASH_XTRACEFD=$__wy_out PS4='+ '
set -u -E -T -x -o pipefail
trap '__wy_error $? "${BASH_SOURCE[0]-}" $LINENO "$BASH_COMMAND"' ERR
trap '__wy_before "${BASH_SOURCE[0]-}" $LINENO "$BASH_COMMAND"' DEBUG
__wy_root=$WY_PROJECT_DIR __wy_package=$WY_PROJECT_DIR/${WY_PACKAGE-}
for __wy_layer in "${__wy_layers[@]}"; do
  # A package's envs mean the same in a set as when it is built alone.
  WY_PROJECT_DIR=$__wy_root
  [[ $__wy_layer != "$__wy_package"/envs/* ]] || WY_PROJECT_DIR=$__wy_package
  cd "$WY_PROJECT_DIR" || exit
  builtin source "$__wy_loader" "$__wy_layer"
done
trap - DEBUG ERR
set +euxa
for __wy_name in "${!WY_@}"; do
  declare -n __wy_value=$__wy_name
  __wy_kind=${__wy_value[*]@a}
  __wy_as_words "$__wy_name"
  __wy_tell setting "$__wy_name" "$__wy_kind" "${!__wy_name}"
done
__wy_tell end
env -0 >&"$__wy_out"
