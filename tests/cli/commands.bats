#!/usr/bin/env bats
# The command line from end to end, as the manual shows it.

bats_require_minimum_version 1.5.0

setup() {
  cd "$BATS_TEST_TMPDIR" || exit
  cp -r "$BATS_TEST_DIRNAME/../../examples/tally" .
  unset GITHUB_ACTIONS GITLAB_CI
}

@test "every command has help" {
  commands=$(wheelyard --help | sed -n '/^Commands:/,$s/^  \([a-z]*\) .*/\1/p')
  [ "$(wc -w <<<"$commands")" -eq 25 ]
  for command in $commands; do
    run -0 wheelyard "$command" --help
    [[ $output == "Usage: wheelyard $command "* ]]
  done
}

@test "a nightly is built, published, installed and imported" {
  run -0 --separate-stderr wheelyard run nightly tally --set WY_DATE=20260102
  [[ $output == *"passed  tally-1.3.0.dev20260102-"* ]]
  python -m pip install --quiet --pre --no-index --target site \
    --find-links build_output/store/final/index.html tally
  run -0 env PYTHONPATH=site python -P -c 'import tally; print(tally.__version__, tally.total("40", "2"))'
  [ "$output" = "1.3.0.dev20260102 42" ]
  run -0 wheelyard report build_output
  [ "$output" = "4 passed" ]
}

@test "a wheel is built, stamped, checked and published" {
  # Nothing from outside a commit is published.
  git -C tally init --quiet && git -C tally add --all
  git -C tally -c user.name=test -c user.email=test@example.com commit --quiet -m start
  wheelyard build tally --set WY_TEST_COMMAND=
  wheelyard stamp build_output/wheels/*.whl --nightly --date 20260102 --name tally-nightly -o stamped
  wheelyard check stamped/*.whl
  run -1 wheelyard check stamped/*.whl --max-size 1kB --no-install
  [[ $output == *"error [size]"* ]]
  wheelyard publish stamped/*.whl --set WY_FINAL_URI=shelf
  [ -f shelf/tally-nightly/latest-nightly/manifest.json ]
}

@test "results go to stdout, and errors to stderr with their own status" {
  run -0 --separate-stderr wheelyard env tally
  [[ $output == *"WY_TEST_REQUIRES=pytest "*"# envs/default:1"* && -z $stderr ]]
  echo 'WY_JOBZ=1' >>tally/envs/default
  run -2 --separate-stderr wheelyard build tally
  [[ -z $output && $stderr == *"envs/default:4"*"Did you mean WY_JOBS?" ]]
  run -2 wheelyard build nowhere
  run -2 wheelyard build tally --python 3.9
}

@test "exec runs in the build environment and exits as its command does" {
  run -0 --separate-stderr wheelyard exec -C tally -- gcc -dumpversion
  [[ $output == 14* ]]
  run -5 wheelyard exec -C tally -- bash -c 'exit 5'
}

@test "output is UTF-8 whatever the locale" {
  echo '<testsuite><testcase name="a"><failure message="café"/></testcase></testsuite>' >r.xml
  run -1 env LC_ALL=C PYTHONCOERCECLOCALE=0 PYTHONUTF8=0 wheelyard report r.xml
  [[ $output == *"1. café"* ]]
}
