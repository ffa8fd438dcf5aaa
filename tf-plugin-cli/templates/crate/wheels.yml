# Tests the plugin and builds its wheels. A tag such as v0.1.0 also publishes them.
#
# Before the first tag, tell PyPI to trust this workflow, wheels.yml, with the environment pypi:
# https://pypi.org/manage/account/publishing/
name: Wheels

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - run: cargo test

  build:
    strategy:
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - name: Install the tf-plugin of the commit that Cargo.toml names
        run: |
          sdk=$(cargo metadata --format-version 1 |
            jq --raw-output '.packages[] | select(.name == "tf-plugin-sdk").manifest_path')
          cargo install --locked --path "$(dirname "$sdk")/../tf-plugin-cli"
      - name: Check that the tag is the crate's version
        if: startsWith(github.ref, 'refs/tags/v')
        run: |
          version=$(cargo pkgid | sed 's/.*[#@]//')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, and Cargo.toml has the version $version"
            exit 1
          fi
      - name: Build for both of Linux's processors
        if: runner.os == 'Linux'
        run: |
          rustup target add aarch64-unknown-linux-gnu
          tf-plugin wheel --glibc 2.17
          tf-plugin wheel --glibc 2.17 --target aarch64-unknown-linux-gnu
      - run: tf-plugin wheel
        if: runner.os != 'Linux'
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ runner.os }}
          path: dist
          if-no-files-found: error

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, build]
    runs-on: ubuntu-latest
    environment:
      name: pypi
      url: https://pypi.org/p/{{package}}
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
