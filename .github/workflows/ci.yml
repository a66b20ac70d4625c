name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      # Cargo rebuilds whatever has changed, so an older cache is still a good start.
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/uv
            target
          key: ci-${{ runner.os }}-${{ hashFiles('Cargo.lock', 'pyproject.toml', '.ci/*.txt') }}
          restore-keys: ci-${{ runner.os }}-
      - run: .ci/run
