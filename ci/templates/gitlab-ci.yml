# Copy to .gitlab-ci.yml, or `include:` it from there, change TEST, and add a pipeline schedule for
# the nightly. It expects leakloop as a git submodule at subprojects/leakloop.
.leakloop:
  image: debian:12
  variables:
    # Builds your project and runs its tests.
    TEST: meson setup build && meson test -C build
    # TEST: cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build && ctest --test-dir build
    # TEST: python3 -m venv .venv && .venv/bin/pip install . pytest && .venv/bin/pytest --leakloop-all --ignore=subprojects
    GIT_SUBMODULE_STRATEGY: normal
  before_script:
    - subprojects/leakloop/ci/install "$HOME/leakloop"
    - export PATH="$HOME/leakloop/bin:$PATH" PKG_CONFIG_PATH="$HOME/leakloop/lib/pkgconfig:$PKG_CONFIG_PATH"
  artifacts:
    when: always
    expose_as: Leak report
    paths: [leaks.html]
    reports:
      junit: leaks.xml

leak-gate:
  extends: .leakloop
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: { BASELINE_POLICY: pull }
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: { BASELINE_POLICY: pull-push }
  cache:
    key: leakloop-main
    paths: [leakloop-main/]
    policy: $BASELINE_POLICY
    unprotect: true # Or merge requests would not see the cache of a protected branch.
    when: always
  script:
    - mkdir -p leakloop-main
    - leakloop run --quick --results leakloop-results --baseline leakloop-main -- sh -c "$TEST" || true
    - verdict=0
    - leakloop report leakloop-results --baseline leakloop-main --html leaks.html --junit leaks.xml || verdict=$?
    # After an error some loops may be missing, whose known leaks would then be new.
    - if [ "$verdict" != 2 ]; then rm -r leakloop-main && mv leakloop-results leakloop-main; fi
    - exit "$verdict"

leak-nightly:
  extends: .leakloop
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  # Two runs at once would each save a history without the other's night.
  resource_group: leakloop-nightly
  cache:
    key: leakloop-history
    paths: [leakloop.db]
    when: always
  script:
    - leakloop run --results leakloop-results -- sh -c "$TEST" || true
    - recorded=0
    - leakloop history record leakloop.db leakloop-results --commit "$CI_COMMIT_SHA" || recorded=$?
    - leakloop history prune leakloop.db --keep-days 365
    - leakloop history report leakloop.db --html leaks.html --junit leaks.xml
    - exit "$recorded"
