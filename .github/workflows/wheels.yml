name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, platform: manylinux_2_28_x86_64 }
          - { os: ubuntu-22.04-arm, platform: manylinux_2_28_aarch64 }
          - { os: macos-14, platform: macosx_12_0_arm64 }
          - { os: windows-2022, platform: win_amd64 }
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-14, windows-2022]
        python: ["3.11", "3.12", "3.13", "3.14"]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Build
        run: scripts/release
      # The kernels are linked when they are loaded, so they run wherever Numba's own wheel does.
      - name: Name the platform
        run: |
          python -m pip install wheel
          python -m wheel tags --remove --platform-tag ${{ matrix.platform }} dist/*.whl
      - name: Install
        run: python -m pip install "$(ls dist/*.whl)[test]"
      - name: Check that no public call compiles
        env:
          NUMBA_CACHE_DIR: ${{ runner.temp }}/kernels
        run: |
          python -m pytest -q tests/native/test_signatures.py
          test ! -e "$NUMBA_CACHE_DIR"
      - name: Test
        run: python -m pytest -q
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}-${{ matrix.python }}
          path: dist
