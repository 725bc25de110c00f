name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      # The tests mount a disk, make network namespaces and change owners, so they run as the superuser.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Install the GNU tools that the tests' shell commands are written for
        run: |
          brew install bash coreutils findutils gnu-sed gnu-tar grep zstd
          for tool in coreutils findutils gnu-sed gnu-tar grep; do
            echo "$(brew --prefix "$tool")/libexec/gnubin" >> "$GITHUB_PATH"
          done
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo test --locked --workspace --no-fail-fast
      - run: cargo test --locked --workspace --test usage --test scenarios -- --ignored 'caseless::'
        if: ${{ !cancelled() }}
        env:
          SKLEDGER_CASELESS: ${{ runner.temp }}
      - run: scripts/test-python
        if: ${{ !cancelled() }}
