# Copy to .github/workflows/leakloop.yml, set LEAKLOOP_FROM and TEST, and require the job `gate` for
# merging.
name: leakloop

env:
  # The git URL of leakloop, with #TAG or #COMMIT to pin it. For Python, a wheel's URL or path will do.
  LEAKLOOP_FROM: ""
  # Builds your project and runs its tests.
  TEST: meson setup build && meson test -C build --timeout-multiplier 50
  # TEST: cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build && ctest --test-dir build
  # TEST: python3 -m pip install -e . pytest && python3 -m pytest --leakloop-all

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
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # To split the tests, list 1, 2, 3 and so on, and have TEST run part $SHARD of $SHARDS,
        # as `ctest -I $SHARD,,$SHARDS,0` does.
        shard: [1]
    outputs:
      count: ${{ strategy.job-total }}
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          submodules: true
      - &install
        name: Install leakloop
        # Outside the checkout, where a build would take it for a part of your project.
        run: |
          prefix=$RUNNER_TEMP/leakloop
          from=${LEAKLOOP_FROM:?set it to the git URL of leakloop, or to a wheel}
          python3 -m venv --system-site-packages "$prefix"
          case $from in
          *.whl | *.whl[?#]*) "$prefix/bin/pip" install "$from" ;;
          *)
            case $from in *#*) ;; *) from=$from#HEAD ;; esac
            git init -q "$prefix/source"
            git -C "$prefix/source" fetch --depth 1 "${from%#*}" "${from##*#}"
            git -C "$prefix/source" checkout -q FETCH_HEAD
            "$prefix/source/ci/install" "$prefix"
            ;;
          esac
          echo "$prefix/bin" >>"$GITHUB_PATH"
          echo "PKG_CONFIG_PATH=$prefix/lib/pkgconfig:$PKG_CONFIG_PATH" >>"$GITHUB_ENV"
      # A cache entry cannot be replaced, so each run restores the newest and saves its own.
      - &baseline
        uses: actions/cache/restore@v5
        id: baseline
        with:
          path: leakloop-main
          key: leakloop-main-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: leakloop-main-
      - name: Run the tests
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          mkdir -p leakloop-main
          leakloop run --quick --results "leakloop-results/$SHARD" --baseline leakloop-main -- sh -c "$TEST" || true
      - uses: actions/upload-artifact@v7
        with:
          name: leakloop-results-${{ matrix.shard }}
          path: leakloop-results
          retention-days: 7
          overwrite: true

  gate:
    needs: shard
    # Also after a shard has failed, since a required job that is skipped counts as passed.
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - *checkout
      - *install
      - *baseline
      - uses: actions/download-artifact@v8
        with:
          pattern: leakloop-results-*
          path: leakloop-results
          merge-multiple: true
      - name: Check against the main branch
        env:
          SHARDS: ${{ needs.shard.outputs.count }}
        run: |
          mkdir -p leakloop-main
          # Each folder is named, so that one which is missing is an error.
          mapfile -t shards < <(seq -f leakloop-results/%g "$SHARDS")
          verdict=0
          leakloop report "${shards[@]}" --baseline leakloop-main --github \
            --html leaks.html --markdown leaks.md || verdict=$?
          cat leaks.md >>"$GITHUB_STEP_SUMMARY"
          # After an error some loops may be missing, whose known leaks would then be new.
          if [ "$verdict" != 2 ]; then
            rm -r leakloop-main
            for shard in "${shards[@]}"; do cp -rT "$shard" leakloop-main; done
          fi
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
    timeout-minutes: 300
    # Two runs at once would each save a history without the other's night.
    concurrency: leakloop-nightly
    steps:
      - *checkout
      - *install
      - uses: actions/cache/restore@v5
        id: history
        with:
          path: leakloop.db
          key: leakloop-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: leakloop-history-
      - name: Check thoroughly
        # In one piece, since a bisect repeats this command at commits whose shards differ.
        run: |
          leakloop run --results leakloop-results -- env SHARD=1 SHARDS=1 sh -c "$TEST" || true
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
