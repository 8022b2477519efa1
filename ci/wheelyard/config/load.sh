# shellcheck shell=bash disable=SC2154
# What `source FILE` runs while layers.sh is in charge.
__wy_enter "${1-}"
builtin source "$__wy_readable" "${@:2}" </dev/null
__wy_leave
