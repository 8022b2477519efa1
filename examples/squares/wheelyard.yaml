jobs:
  presubmit:
    matrix:
      python: ["3.12"]
      variant: [cpu, cuda]
