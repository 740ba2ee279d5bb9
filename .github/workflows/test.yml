name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    name: Linux, every check
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: astral-sh/setup-uv@v6
      - run: .ci/run

  desktop:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install software OpenGL
        uses: pyvista/setup-headless-display-action@v3
        with:
          pyvista: false
      - name: Make room for the window
        if: runner.os == 'Windows'
        shell: powershell
        run: Set-DisplayResolution -Width 1920 -Height 1080 -Force
      - run: uv sync --extra qt --extra formats
      - name: Compile the kernels
        run: uv run python -c "from topotrace.warm_up import warm_up; list(warm_up())"
      - name: Test all but the window
        run: uv run pytest --ignore tests/gui
      - name: Test the window
        if: ${{ !cancelled() }}
        run: uv run pytest tests/gui
