# For a tag such as v0.2.0, this makes a draft release with a wheel and an archive for each system.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --out wheels
      - name: Try the wheel, and pack its program into an archive
        env:
          TARGET: ${{ matrix.target }}
        run: |
          python3 -m venv venv
          venv/bin/pip install wheels/*.whl
          test "$(venv/bin/skledger --version)" = "skledger ${GITHUB_REF_NAME#v}"
          SKLEDGER="$PWD/venv/bin/skledger" examples/tour.sh
          name="skledger-$GITHUB_REF_NAME-$TARGET"
          mkdir dist "$name"
          cp venv/bin/skledger README.md CHANGELOG.md LICENSE-* "$name"
          tar -czf "dist/$name.tar.gz" "$name"
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        working-directory: dist
        run: |
          sha256sum -- *.whl *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "See CHANGELOG.md." ./*
