# Copy to .github/workflows/leakloop.yml, change TEST, and require the job `gate` for merging.
# It expects leakloop as a git submodule at subprojects/leakloop.
name: leakloop

env:
  # Builds your project and runs its tests.
  TEST: meson setup build && meson test -C build
  # TEST: cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build && ctest --test-dir build
  # TEST: python3 -m venv .venv && .venv/bin/pip install . pytest && .venv/bin/pytest --leakloop-all --ignore=subprojects

on:
  pull_request:
  merge_group:
  push:
    branches: [main, master]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - name: Install leakloop
        run: |
          subprojects/leakloop/ci/install "$RUNNER_TEMP/leakloop"
          echo "$RUNNER_TEMP/leakloop/bin" >>"$GITHUB_PATH"
          echo "PKG_CONFIG_PATH=$RUNNER_TEMP/leakloop/lib/pkgconfig:$PKG_CONFIG_PATH" >>"$GITHUB_ENV"
      # A cache entry cannot be replaced, so each run restores the newest and saves its own.
      - uses: actions/cache/restore@v5
        id: baseline
        with:
          path: leakloop-main
          key: leakloop-main-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: leakloop-main-
      - name: Check against the main branch
        run: |
          mkdir -p leakloop-main
          leakloop run --quick --results leakloop-results --baseline leakloop-main -- sh -c "$TEST" || true
          verdict=0
          leakloop report leakloop-results --baseline leakloop-main --github \
            --html leaks.html --markdown leaks.md || verdict=$?
          cat leaks.md >>"$GITHUB_STEP_SUMMARY"
          # After an error some loops may be missing, whose known leaks would then be new.
          if [ "$verdict" != 2 ]; then rm -r leakloop-main && mv leakloop-results leakloop-main; fi
          exit "$verdict"
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && (github.ref_name == 'main' || github.ref_name == 'master') }}
        with:
          path: leakloop-main
          key: ${{ steps.baseline.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: leak-report
          path: leaks.html
          overwrite: true

  nightly:
    if: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
    runs-on: ubuntu-24.04
    # Two runs at once would each save a history without the other's night.
    concurrency: leakloop-nightly
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - name: Install leakloop
        run: |
          subprojects/leakloop/ci/install "$RUNNER_TEMP/leakloop"
          echo "$RUNNER_TEMP/leakloop/bin" >>"$GITHUB_PATH"
          echo "PKG_CONFIG_PATH=$RUNNER_TEMP/leakloop/lib/pkgconfig:$PKG_CONFIG_PATH" >>"$GITHUB_ENV"
      - uses: actions/cache/restore@v5
        id: history
        with:
          path: leakloop.db
          key: leakloop-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: leakloop-history-
      - name: Check thoroughly
        run: |
          leakloop run --results leakloop-results -- sh -c "$TEST" || true
          leakloop history record leakloop.db leakloop-results --commit "$GITHUB_SHA"
          leakloop history prune leakloop.db --keep-days 365
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          verdict=0
          leakloop history report leakloop.db --github --html leaks.html --markdown leaks.md || verdict=$?
          cat leaks.md >>"$GITHUB_STEP_SUMMARY"
          exit "$verdict"
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: leakloop.db
          key: ${{ steps.history.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: nightly-leak-report
          overwrite: true
          path: |
            leaks.html
            leakloop.db
