# The targets of every job, unless the job says otherwise.
matrix:
<% for axis, values in matrix.axes.items() %>
  << axis >>: [<< values | join(", ") >>]
<% endfor %>
<% if matrix.exclude %>
  exclude:
<% for rule in matrix.exclude %>
    - {<% for axis, values in rule.items() %><< axis >>: [<< values | join(", ") >>]<< "" if loop.last else ", " >><% endfor %>}
<% endfor %>
<% endif %>
<% if matrix.identifiers %>
  identifiers: # More targets, as cibuildwheel names them.
<% for name in matrix.identifiers %>
    - << name >>
<% endfor %>
<% endif %>

jobs:
<% if matrix.quick %>
  presubmit:
    matrix:
<% for axis, values in matrix.quick.items() %>
      << axis >>: [<< values | join(", ") >>]
<% endfor %>
<% if matrix.identifiers %>
      identifiers: []
<% endif %>
<% endif %>
  continuous:
    envs: [cache_push]

# Code checks, which presubmit runs on the files that changed.
# lint:
#   ruff:
#     files: ["*.py"]
#     requires: [ruff]
#     run: ruff check
