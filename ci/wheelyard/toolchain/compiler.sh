# shellcheck shell=bash disable=SC2154
# The body of the gcc and g++ that builds see. compilers.py puts a header before it that defines
# real, ccache, work, locks, slots, own, moves, always, compile_last and link_first.

arguments=() action=link sources=() pending=""
for argument; do
  if [[ $pending ]]; then
    previous=$pending pending=""
  else
    previous=""
    case $argument in
      -I | -L | -isystem | -idirafter | -o | -MF | -MT | -MQ) pending=$argument; continue ;;
      -c) action=compile ;;
      -E | -S | -M | -MM | -r | -fsyntax-only | --version | --help* | -dump* | -print-*) action=other ;;
      [!-]*.@(c|cc|cpp|cxx|C|c++|S|s)) sources+=("$argument") ;;
    esac
  fi
  if [[ $own ]]; then
    case $previous$argument in
      # The machine's headers and libraries are for another glibc, or another architecture.
      -@(I|L|isystem|idirafter)?(/usr|/usr/local)/@(include|lib|lib64)?(/*))
        [[ $argument == *"$cache"/* ]] || continue ;;
    esac
  fi
  if [[ $argument == @(/|-I/|-L/|-isystem/)* ]]; then
    # Through links in the work folder, paths are the same on every machine, and are the target's.
    for ((n = 0; n < ${#moves[@]}; n += 2)); do
      if [[ $argument == *"${moves[n]}"/* ]]; then
        argument=${argument%%"${moves[n]}"/*}${moves[n + 1]}/${argument#*"${moves[n]}"/}
        break
      fi
    done
  fi
  arguments+=(${previous:+"$previous"} "$argument")
done
arguments+=(${pending:+"$pending"})

if [[ $action == other || $# -eq 0 || $* == -v ]]; then
  exec "$real" "${always[@]}" "${arguments[@]}"
elif [[ $action == link ]]; then
  exec "$real" "${always[@]}" "${link_first[@]}" "${arguments[@]}" "${compile_last[@]}"
fi

# A target that wants a file which another is compiling waits, and then finds it in the cache.
if [[ ${sources[0]-} ]] && type -P flock >/dev/null; then
  exec 8>>"$locks/${sources[0]##*/}"
  flock 8
fi
# One byte in the pipe is one core, shared by all targets.
exec 9<>"$slots"
trap 'exit 143' TERM INT HUP
read -r -N 1 -u 9 _
trap 'printf + >&9' EXIT
"$ccache" "$real" "${always[@]}" "${arguments[@]}" "${compile_last[@]}" 8>&- 9>&-
