name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      # Incremental state would be most of the cache, and a fresh checkout cannot use it.
      CARGO_INCREMENTAL: 0
      # The runner's own browser, whose sandbox its AppArmor profile allows.
      CHROMIUM: google-chrome
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - run: rustup default 1.95.0 && rustup component add clippy rustfmt
      - uses: actions/cache@v4
        with:
          # Builds, tools, compiled kernels and the packages' model.
          path: |
            target
            ~/.cargo/registry
            ~/.cache/cubecl
            ~/.cache/cubecl-ci
            ~/.cache/cubecl-models
          key: ${{ runner.os }}-${{ hashFiles('Cargo.lock', 'packages/Cargo.lock', '.ci/run', '.github/workflows/ci.yml') }}
      - run: PATH="$RUNNER_TEMP/bin:$PATH" bash .ci/run
