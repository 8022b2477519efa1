project('solver', 'c', 'fortran')

import('python').find_installation(pure: false).extension_module(
  'solver',
  ['module.c', 'solve.f90'],
  dependencies: [dependency('openblas'), dependency('openmp', language: 'fortran')],
  install: true,
)
