# shellcheck shell=bash disable=SC2154
# The body of the gcc and g++ that builds see. c.py puts a header before it, with the variables.

# Bazel names the current folder /proc/self/cwd, which is no way back to it.
[[ $PWD != /proc/* ]] || cd -P . || exit

# The machine's headers and libraries are for another C library, or another CPU.
is_the_machines() {
  [[ $has_sysroot ]] || return 1
  local path=$1 here=$PWD own
  if CDPATH='' cd -P -- "$1" 2>/dev/null; then
    path=$PWD
    cd -- "$here" || exit
  fi
  for own in "${ours[@]}"; do
    [[ $path/ != "$own"/* ]] || return 1
  done
  [[ $path == +(/)?(usr/?(local/))@(include|lib|lib32|lib64)?(/*) ]]
}

# Leaves the path in $moved, by way of the work folder if it is in an installed prefix.
move() {
  local n
  moved=$1
  for ((n = 0; n < ${#moves[@]}; n += 2)); do
    [[ $1 != "${moves[n]}"/* ]] || { moved=${moves[n + 1]}${1#"${moves[n]}"}; return; }
  done
}

# A digest of the names of the files that a compiler might include. A folder that is named after
# the Python is searched by that name, which the key holds already. A link could hide the name.
list_files() {
  cd "$work" && LC_ALL=C find . \( -name .git -o -name __pycache__ -o -name '*.dist-info' -o -path ./scratch \) \
    -prune -o -mindepth 2 ! -type d -print -lname '*python*' ! -path './toolchain/*' ! -path '*/bin/*' \
    -printf "${python_include##*/}\n" 2>/dev/null |
    LC_ALL=C sed -E '/\.(o|d|a|so|py|pyi|log|json|txt|cmake|ninja|tmp)$/d; /\/(\.ninja_|CMakeFiles\/)/d
      s,/(\.mesonpy-|tmp)[a-z0-9_]{8}/,/,; s,(/(lib|temp)\.linux-[^/]*-cpython-3)[0-9]+t?/,\1/,
      s,^(\./([a-z]+-venv/)?(bin|lib)/(python|pip)3)\.[0-9]+t?,\1,' | LC_ALL=C sort | md5sum
}
# For a caller that starts nothing but compilers for a while. It passes this as WHEELYARD_FILES.
if [[ $1 == --wheelyard-files ]]; then
  list_files
  exit
fi

arguments=() action=link source="" is_header="" tally=""
take() {
  local argument option folder parts
  while (($#)); do
    argument=$1 option=""
    shift
    case $argument in
      @?*)
        if [[ -f ${argument#@} ]]; then
          mapfile -d '' parts < <(xargs -r printf '%s\0' <"${argument#@}")
          take "${parts[@]}"
          continue
        fi ;;
      -Wp,-@(I|i)* | -Wl,-L*)
        IFS=, read -r -a parts <<<"${argument#-W?,}"
        if [[ ${#parts[@]} -eq 1 || (${#parts[@]} -eq 2 && ${parts[1]} != -*) ]]; then
          take "${parts[@]}"
          continue
        fi ;;
      -Xpreprocessor)
        case $1 in
          -I | -isystem | -idirafter) take "$1" "$3"; shift 3 ;;
          -I* | -isystem* | -idirafter*) ;;
          *) arguments+=("$argument" "$1"); shift ;;
        esac
        continue ;;
      -o | -MF | -MT | -MQ | -Xlinker | -Xassembler) arguments+=("$argument" "$1"); shift; continue ;;
      -I | -L | -isystem | -idirafter | -iquote) option=$argument folder=$1; shift ;;
      --include-directory | --include-directory-after | --library-directory)
        take "$argument=$1"; shift; continue ;;
      --include-directory=*) option=-I folder=${argument#*=} ;;
      --include-directory-after=*) option=-idirafter folder=${argument#*=} ;;
      --library-directory=*) option=-L folder=${argument#*=} ;;
      -[IL]*) option=${argument:0:2} folder=${argument:2} ;;
      -@(isystem|idirafter|iquote)*)
        folder=${argument#-@(isystem|idirafter|iquote)} option=${argument%"$folder"} ;;
      -m@(arch|tune|cpu)=native*)
        if [[ ! $for_this_cpu ]]; then
          echo "wheelyard: $argument is left out: the wheel must run on other CPUs than this one" >&2
          continue
        fi ;;
      # ccache would rewrite the object's path, after which a profile is named.
      -fprofile-generate* | -fprofile-use*) export CCACHE_DISABLE=1 ;;
      # It would miss that the -I options are in the object.
      -[fg]record-command-line) export CCACHE_DISABLE=1 ;;
      c-header | c++-header | -x*-header) is_header=1 ;;
      -c) [[ $action == other ]] || action=compile ;;
      -E | -S | -M | -MM | -r | -fsyntax-only | --version | --help* | -dump* | -print-*) action=other ;;
      [!-]*.@(c|cc|cpp|cxx|C|c++|S|s)) source=${source:-$argument} ;;
      /*.@(h|hpp|a|so|so.*))
        if is_the_machines "$argument"; then
          echo "$argument:1: error: this file is the build machine's, and not the target's" >&2
          exit 1
        fi ;;
    esac
    if [[ ! $option ]]; then
      move "$argument"
      arguments+=("$moved")
    elif ! is_the_machines "$folder"; then
      move "$folder"
      if [[ $option == -[IL] ]]; then arguments+=("$option$moved"); else arguments+=("$option" "$moved"); fi
    fi
  done
}
take "$@"

for name in CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH; do
  [[ ${!name-} ]] || continue
  IFS=: read -r -a folders <<<"${!name}"
  kept=""
  for folder in "${folders[@]}"; do
    is_the_machines "$folder" || kept+=${kept:+:}$folder
  done
  if [[ $kept ]]; then export "$name=$kept"; else unset "$name"; fi
done

if [[ $* == -dumpmachine && $triplet ]]; then
  exec echo "$triplet"
elif [[ $* == ?(-)-print-multiarch && $triplet && $real != */"$triplet"-* ]]; then
  # gcc would name the C library that it was made for.
  exit
elif [[ $action == other || $# -eq 0 || $* == -v ]]; then
  exec "$real" "${first[@]}" "${arguments[@]}" "${last[@]}"
elif [[ $action == link ]]; then
  # What the build runs must find the libraries that repair bundles later. With LD_LIBRARY_PATH,
  # the machine's own tools would find them too.
  shopt -s nullglob
  found=()
  for folder in "${library_folders[@]}"; do found+=("$folder"/*.so*); done
  if ((${#found[@]})); then
    last+=("-Wl,-rpath,$rpath")
  elif [[ $debug_symbols ]]; then
    last+=("-Wl,--build-id")
  fi
  exec "$real" "${first[@]}" "${link[@]}" "${arguments[@]}" "${last[@]}"
fi

# nvcc has already been through the cache, and holds a core.
[[ ! ${WHEELYARD_NESTED-} ]] || exec "$real" "${first[@]}" "${arguments[@]}" "${last[@]}"

# The same arguments with $no_python for Python's headers. It is empty if they are not named.
without_python=() leads_to_python=""
for n in "${!arguments[@]}"; do
  case ${arguments[n]} in
    "$python_include" | -I"$python_include")
      ((${#without_python[@]})) || without_python=("${arguments[@]}")
      without_python[n]=${arguments[n]%"$python_include"}$no_python ;;
    *"${python_prefix#"$work"/}"*) leads_to_python=${python_include##*/} ;;
  esac
done

# ccache's direct mode cannot see that a header has appeared since it last looked. This definition
# sends it to the preprocessor whenever the build's set of files is another. A precompiled header
# must not hold it, or gcc would refuse that header once the set has changed.
if [[ $ccache && $source && ! $is_header && ! ${WHEELYARD_ALWAYS_PREPROCESS-} ]]; then
  files=${WHEELYARD_FILES:-$(list_files)}
  last+=("-DWHEELYARD_FILES=${files%% *}$leads_to_python")
  unset CCACHE_NODIRECT
else
  without_python=()
fi
export CCACHE_COMPILERCHECK=string:$identity TMPDIR=$CCACHE_TEMPDIR

# Whether the file includes Python's headers, so that no other Python's object can serve.
is_for_one_python() {
  local n scan=()
  [[ -s $lock ]] || {
    for ((n = 0; n < ${#arguments[@]}; n++)); do
      case ${arguments[n]} in
        -o | -M[FTQ]) ((++n)) ;;
        -o* | -M* | -Wp,-M*) ;;
        *) scan+=("${arguments[n]}") ;;
      esac
    done
    # -H names each header as it is read, so this ends early: Python's nearly always come first.
    "$real" "${first[@]}" "${scan[@]}" "${last[@]}" -M -H 2>&1 >/dev/null |
      grep -c -m 1 /pyconfig.h >"$lock"
  }
  read -r n <"$lock" && [[ $n != 0 ]]
}

is_known_to_be_for_one_python() {
  [[ -s $lock ]] && is_for_one_python
}

says_it_is_for_one_python() {
  local start=""
  [[ ! -f $source ]] || read -r -N 4096 start <"$source"
  [[ $start == *include\ [\<\"]Python.h* ]]
}

# In $no_python, each name that any Python has is a link to itself, and to look for one is an error.
# So what compiles with it is the same for every Python, and the others need not even preprocess it.
make_no_python() {
  local name names draft=$no_python.$$
  read -r -d '' -a names <<<"$python_headers"
  for name in "$python_include"/*; do
    [[ " ${names[*]} " == *" ${name##*/} "* ]] || return 1
  done
  mkdir -p "$draft" && ln -s -t "$draft" "${names[@]}" && mv -T "$draft" "$no_python"
}

is_worth_trying_without_python() {
  local argument
  ((${#without_python[@]})) && [[ ! $leads_to_python && -f $source ]] || return 1
  [[ ${CCACHE_DIR-} && ! -e $needs_python ]] && ! says_it_is_for_one_python || return 1
  # The attempt would show: by its lack of colours, or by its folder's name.
  [[ ! -t 2 ]] || return 1
  for argument in "${arguments[@]}"; do
    case $argument in -v | -Wp,-v | --verbose | -[fg]record-*) return 1 ;; esac
  done
  [[ -d $no_python ]] || make_no_python 2>/dev/null || [[ -d $no_python ]]
}

compile() {
  ${ccache:+"$ccache"} "$real" "${first[@]}" "$@" "${last[@]}" 8>&- 9>&-
}

compile_without_python() {
  local said=$no_python.$$.log
  if compile "${without_python[@]}" 2>"$said"; then
    [[ ! -s $said ]] || cat "$said" >&2
    return 0
  elif [[ $(<"$said") == *"${no_python##*/}"/* ]]; then
    # Only hints. They spare the other targets a wait, and later runs this attempt.
    echo 1 >"$lock"
    exec 8>&-
    { mkdir -p "${needs_python%/*}" && : >"$needs_python"; } 2>/dev/null
  fi
  return 1
}

# A target that wants a file which another is compiling waits, and then finds it in the cache.
lock=$locks-${source##*/} name=${source#"$work"/}
needs_python=$CCACHE_DIR/needs-python/${name//\//%}
if [[ $source ]] && type -P flock >/dev/null &&
  ! says_it_is_for_one_python && ! is_known_to_be_for_one_python; then
  exec 8>>"$lock"
  flock -w 0.3 8 || is_for_one_python || flock 8
  ! is_known_to_be_for_one_python || exec 8>&-
fi
# Targets keep in step, so that their last files compile side by side and leave no core idle. After
# a slow file (+), each lets a target that is waiting with one fewer go first.
[[ ! -f $work/tally ]] || read -r tally <"$work/tally"
if [[ $tally == *+ ]] && type -P flock >/dev/null; then
  slow=${tally//.}
  exec 7>>"$slots-${#slow}"
  flock --shared 7
  flock 6 6>>"$slots-$((${#slow} - 1))"
fi
# One byte in the pipe is one core, shared by all targets.
exec 9<>"$slots"
trap 'exit 143' TERM INT HUP
read -r -N 1 -u 9 _
trap 'printf + >&9' EXIT
exec 7>&-
began=${EPOCHREALTIME//[!0-9]/}
{ is_worth_trying_without_python && compile_without_python; } || compile "${arguments[@]}" || exit
if ((${EPOCHREALTIME//[!0-9]/} + 0 > began + 300000)); then
  printf + >>"$work/tally"
elif [[ $tally == *+ ]]; then
  printf . >>"$work/tally"
fi 2>/dev/null
exit 0
