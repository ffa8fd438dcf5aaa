name: Test

on:
  push:
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: tests/run --strict

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Test the crates and the plugins that need no server
        run: |
          for crate in sdk remote host cli readonly zip; do
            cargo test --locked --package "tf-plugin-$crate"
          done
      - run: cargo test --locked --package tf-plugin-posix
        if: runner.os != 'Windows'
      - run: cargo install --locked --path tf-plugin-cli
      - name: Build the wheels
        run: |
          for plugin in cloud webdav zip; do
            tf-plugin wheel "plugins/$plugin"
          done
      - name: Run the training jobs on a new crate
        run: |
          (cd "$RUNNER_TEMP" && tf-plugin new demofs --path "$GITHUB_WORKSPACE")
          (cd "$RUNNER_TEMP/demofs" && cargo test && tf-plugin wheel)
          python -m pip install tensorflow tensorboard pytest "$RUNNER_TEMP"/demofs/dist/*.whl
          library=$(python -c "import demofs; print(demofs.LIBRARY)")
          root=$(python -c "import pathlib, tempfile; print(pathlib.Path(tempfile.mkdtemp()).as_uri())")
          TF_PLUGIN_AUTOLOAD=0 python -m pytest tests/tensorflow/jobs \
            --plugin "$library" --root "demofs${root#file}"
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ runner.os }}
          path: dist
          if-no-files-found: error
