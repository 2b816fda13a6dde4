# This workflow passes actionlint, but has never run on GitHub.
name: tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # one test runs the first release
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install the programs that some tests need
        if: runner.os == 'macOS'
        run: brew install age rclone zstd
      - name: Install the programs that some tests need
        if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq age zstd
      - run: python -m pip install --editable ".[dev]"
      - run: python -m fixtures.embedding_model
      - run: python -m pytest --numprocesses=auto

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install --editable ".[dev]"
      - run: ruff check .
      - run: ruff format --check .
      - run: for platform in linux darwin win32; do mypy --platform "$platform"; done
      - run: lint-imports
