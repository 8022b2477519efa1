# shellcheck shell=bash disable=SC2154
# The body of the bazel that builds see. bazel.py puts a header before it, with the variables.

# The package's own start script splits arguments at spaces, and writes in the installed prefix.
real=$prefix/bin/bazel-real
[[ -x $real ]] || real=$prefix/bin/bazel
[[ $* != --version ]] || exec "$real" --version
export JAVA_HOME=$prefix/lib/jvm WHEELYARD_ALWAYS_PREPROCESS=1

# Bazel's helpers find their libraries by a path from here.
root=$folder/share/bazel
if [[ ! -d $root ]]; then
  mkdir -p "$root/install"
  ln -sfn "$prefix/lib" "$folder/lib"
  for unpacked in "$prefix"/share/bazel/install/*/; do
    [[ ! -d $unpacked ]] || ln -sf "${unpacked%/}" "$root/install/"
  done
fi

top=$PWD
until [[ ! $top || -e $top/MODULE.bazel || -e $top/WORKSPACE || -e $top/WORKSPACE.bazel ]]; do
  top=${top%/*}
done
{
  echo "build --jobs=$WY_JOBS"
  echo "build --repository_cache='$WHEELYARD_KEPT/bazel'"
  # Bazel would make the project a module, and ask a registry about it.
  if [[ ! -e $top/MODULE.bazel ]]; then
    ((major != 7 && major != 8)) || echo "common --noenable_bzlmod"
    ((major != 8)) || echo "common --enable_workspace"
  fi
  # Actions see what any other command of the build would.
  for name in $(compgen -e); do
    [[ $name == @(_|PWD|OLDPWD|SHLVL|HOME|TMPDIR) ]] ||
      echo "build --action_env=$name --host_action_env=$name --test_env=$name"
  done
} >"$folder/bazelrc-$$"
mv "$folder/bazelrc-$$" "$folder/bazelrc-call"

"$real" --nosystem_rc --nohome_rc --bazelrc="$folder/bazelrc" --bazelrc="$folder/bazelrc-call" \
  --output_user_root="$root" "$@"
status=$?

if [[ ${WY_JUNIT_DIR-} && " $* " == *" "@(test|coverage)" "* ]]; then
  mkdir -p "$WY_JUNIT_DIR/bazel-testlogs"
  # A test that failed to build is named nowhere else.
  cat "$folder/out/command.log" >>"$WY_JUNIT_DIR/bazel-testlogs/command.log"
  for logs in "$folder"/out/execroot/*/bazel-out/*/testlogs; do
    [[ -d $logs ]] || continue
    (cd "$logs" && find . \( -name '*.xml' -o -name '*.log' \) -type f \
      -exec cp -f --parents -t "$WY_JUNIT_DIR/bazel-testlogs" {} +)
  done
fi
exit $status
