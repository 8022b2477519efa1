# shellcheck shell=bash
# find_library.sh NAME E_MACHINE DESTINATION SEARCH_SYSTEM FOLDER...
# Copies the first library of this name for this CPU, with what is known of its package, and prints
# the folder that it came from. It runs where the build did, which may be a container.
set -eu
name=$1 machine=$2 destination=$3 search_system=$4
shift 4
folders=("$@")
IFS=: read -r -a given <<<"${LD_LIBRARY_PATH-}"
folders+=("${given[@]}")
if [[ $search_system ]]; then
  mapfile -t known < <(PATH=$PATH:/sbin ldconfig -p 2>/dev/null | sed -n 's,.* => \(.*\)/.*,\1,p' | uniq)
  folders+=("${known[@]}" /usr/local/lib64 /usr/local/lib /usr/lib64 /usr/lib /lib64 /lib)
fi
for folder in "${folders[@]}"; do
  [[ $folder && -f $folder/$name ]] || continue
  [[ $(od -An -tx1 -j18 -N2 -- "$folder/$name") == " $machine" ]] || continue
  real=$(realpath -- "$folder/$name")
  # The machine's own are built for another C library.
  [[ $search_system || $real != /@(lib|lib64|usr/lib|usr/lib64|usr/local/lib)/* || $real == */toolchains/* ]] ||
    continue
  mkdir -p "$destination"
  cat -- "$real" >"$destination/library"
  prefix=${real%/*}
  while [[ $prefix && ! -d $prefix/wheelyard/origins ]]; do prefix=${prefix%/*}; done
  origin=$prefix/wheelyard/origins/${real##*/}
  [[ ! -d $origin ]] || cp -rL -- "$origin" "$destination/origin"
  printf %s "${real%/*}"
  exit
done
