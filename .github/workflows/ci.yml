name: CI
on:
  push:
    branches: [main]
  pull_request:

jobs:
  check:
    runs-on: ubuntu-latest
    # Debian, whose chromium and lavapipe the tests are written against.
    container: rust:1.95-bookworm
    timeout-minutes: 90
    env:
      CARGO_TARGET_DIR: /tmp/target
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: /tmp/target/release
          key: target-${{ hashFiles('Cargo.lock', 'Cargo.toml') }}
      - run: .ci/run

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-2025, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - uses: actions/cache@v4
        with:
          path: target/release
          key: ${{ matrix.runner }}-${{ hashFiles('Cargo.lock', 'Cargo.toml') }}
      # Without CI, a test that needs a GPU or a program that is not there is skipped.
      - run: unset CI; cargo test --release --locked
        shell: bash
