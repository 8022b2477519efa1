packages: [front, core, words]

matrix:
  python: [3.12, 3.13]
