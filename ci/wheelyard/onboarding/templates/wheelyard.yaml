# The targets of every job, unless the job says otherwise.
matrix:
  python: [<< pythons | join(", ") >>]
  arch: [<< arches | join(", ") >>]
<% if excluded %>
  exclude:
<% for target in excluded %>
    - {python: << target.python >>, arch: << target.arch >>}
<% endfor %>
<% endif %>

jobs:
  presubmit:
    matrix:
      python: [<< quick_pythons | join(", ") >>]
      arch: [<< arches[0] >>]
  continuous:
    envs: [cache_push]

# Code checks, which presubmit runs on the files that changed.
# lint:
#   ruff:
#     files: ["*.py"]
#     requires: [ruff]
#     run: ruff check
