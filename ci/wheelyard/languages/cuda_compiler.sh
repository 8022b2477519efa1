# shellcheck shell=bash disable=SC2154
# The body of the nvcc that builds see. cuda.py puts a header before it, with the variables.

# nvcc calls the gcc on PATH, which must not wait for a second core, or cache temporary files.
export PATH=$bin:$PATH WHEELYARD_NESTED=1

listing=() compiles="" skip=""
for argument; do
  [[ ! $skip ]] || { skip=""; continue; }
  case $argument in
    -c | -dc | -dw | --compile | --device-c | --device-w) compiles=1 ;;
    -o | -MF | -MT | --output-file | --dependency-output | --dependency-target-name) skip=1 ;;
    -MD | -MMD | -MP | --generate-*dependencies-with-compile) ;;
    *) listing+=("$argument") ;;
  esac
done
[[ $compiles ]] || exec "$real" "${first[@]}" "$@"

exec 9<>"$slots"
trap 'exit 143' TERM INT HUP
read -r -N 1 -u 9 _
trap 'printf + >&9' EXIT

# ccache preprocesses a file once, and nvcc once for the CPU and once for each GPU. So ccache would
# miss an edit under `#ifdef __CUDA_ARCH__`. This hash has every source whole, and options files.
sources() {
  "$real" "${first[@]}" "${listing[@]}" -M | sed '1s/^[^:]*://; s/\\$//' | xargs cat -- || return
  for argument in "${listing[@]}"; do
    [[ $argument != *.rsp ]] || cat -- "${argument#*=}"
  done
}
set -o pipefail
if hash=$(sources 2>/dev/null | sha256sum); then
  CCACHE_COMPILERCHECK="string:$identity${hash%% *}" CCACHE_NODIRECT=1 \
    "$ccache" "$real" "${first[@]}" "$@" 9>&-
else
  "$real" "${first[@]}" "$@" 9>&-
fi
