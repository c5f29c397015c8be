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
