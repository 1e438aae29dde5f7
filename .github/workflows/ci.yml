name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    container:
      image: golang:1.26-bookworm
      options: --init --cap-add SYS_PTRACE
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD" && scripts/apt-install bzip2 python3-dev python3-venv
      - uses: mamba-org/setup-micromamba@v2
      # The captures from real hardware are not in the repository.
      - run: .ci/run --no-corpus
