# Copy to .gitlab-ci.yml, or `include:` it from there, set LEAKLOOP_FROM and TEST, and add a pipeline
# schedule for the nightly.
.leakloop:
  image: debian:12
  variables:
    # The git URL of leakloop, with #TAG or #COMMIT to pin it. For Python, a wheel's URL or path will do.
    LEAKLOOP_FROM: ""
    TEST:
      expand: false
      # Builds your project and runs its tests.
      value: meson setup build && meson test -C build --timeout-multiplier 50
      # value: cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build && ctest --test-dir build
      # value: python3 -m pip install -e . pytest && python3 -m pytest --leakloop-all
    # To split the tests, raise this, and have TEST run part $SHARD of $SHARDS, as
    # `ctest -I $SHARD,,$SHARDS,0` does.
    SHARDS: &leakloop-shards 1
    GIT_SUBMODULE_STRATEGY: normal
  # A job in this stage joins your pipelines and never starts one. A merge request pipeline of our
  # jobs alone would decide the merge without your tests.
  stage: .post
  needs: []
  before_script:
    # Add what your project needs.
    - apt-get update -qq && apt-get install -qq -y --no-install-recommends ca-certificates cmake git make python3-venv
    # Outside the checkout, where a build would take it for a part of your project.
    - prefix=$HOME/leakloop
    - |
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
    - export PATH="$prefix/bin:$PATH" PKG_CONFIG_PATH="$prefix/lib/pkgconfig:$PKG_CONFIG_PATH"

# Starts a branch's pipeline where you have no job that does. A merge request's own outranks it.
leak-start:
  stage: test # Any of your stages but .pre and .post.
  image: debian:12
  needs: []
  inherit: { default: [tags] }
  timeout: 10m
  rules:
    - if: $CI_COMMIT_BRANCH
  variables: { GIT_STRATEGY: none }
  script: ["true"]

leak-shard:
  extends: .leakloop
  parallel: *leakloop-shards
  timeout: 1h
  rules:
    - if: $CI_COMMIT_BRANCH || $CI_MERGE_REQUEST_IID
  variables: { GIT_DEPTH: "0" }
  cache: &leakloop-baseline
    key: leakloop-main
    paths: [leakloop-main/]
    policy: pull
    unprotect: true # Or other branches would not see the cache of a protected one.
  script:
    - mkdir -p leakloop-main
    # GitLab checks the branch out unmerged, with the leaks that the main branch has fixed since.
    - |
      if [ "$CI_COMMIT_BRANCH" != "$CI_DEFAULT_BRANCH" ]; then
        target=${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}
        # The baseline's commit, since the branch may have moved on from what the baseline knows.
        if [ "$target" = "$CI_DEFAULT_BRANCH" ] && [ -f leakloop-main/commit ]; then target=$(cat leakloop-main/commit); fi
        if git fetch -q origin "$target" && git -c user.name=leakloop -c user.email=leakloop merge --no-edit FETCH_HEAD; then
          git submodule update
        else
          git reset -q --hard
          echo "$target cannot be merged in, so a leak that it has fixed counts as new here."
        fi
      fi
    - export SHARD=${CI_NODE_INDEX:-1}
    - leakloop run --quick --results "leakloop-results/$SHARD" --baseline leakloop-main -- sh -c "$TEST" || true
  artifacts:
    paths: [leakloop-results/]
    expire_in: 1 week

leak-gate:
  extends: .leakloop
  needs: [leak-shard]
  timeout: 20m
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
      variables: { BASELINE_POLICY: pull-push }
    - if: $CI_COMMIT_BRANCH || $CI_MERGE_REQUEST_IID
      when: always
      variables: { BASELINE_POLICY: pull }
  cache:
    <<: *leakloop-baseline
    policy: $BASELINE_POLICY
    when: always
  script:
    - mkdir -p leakloop-main
    # Each folder is named, so that one which is missing is an error.
    - shards=$(seq -f leakloop-results/%g "$SHARDS")
    - verdict=0
    - leakloop report $shards --baseline leakloop-main --html leaks.html --junit leaks.xml || verdict=$?
    # After an error some loops may be missing, whose known leaks would then be new.
    - |
      if [ "$verdict" != 2 ]; then
        rm -r leakloop-main
        for shard in $shards; do cp -rT "$shard" leakloop-main; done
        echo "$CI_COMMIT_SHA" >leakloop-main/commit
      fi
    - exit "$verdict"
  artifacts: &leakloop-report
    when: always
    expose_as: Leak report
    paths: [leaks.html]
    reports:
      junit: leaks.xml

leak-nightly:
  extends: .leakloop
  timeout: 3h
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  # Two runs at once would each save a history without the other's night.
  resource_group: leakloop-nightly
  cache:
    key: leakloop-history
    paths: [leakloop.db]
    when: always
  script:
    # In one piece, since a bisect repeats this command at commits whose shards differ.
    - leakloop run --results leakloop-results -- env SHARD=1 SHARDS=1 sh -c "$TEST" || true
    - recorded=0
    - leakloop history record leakloop.db leakloop-results --commit "$CI_COMMIT_SHA" || recorded=$?
    - leakloop history prune leakloop.db --keep-days 365
    - leakloop history report leakloop.db --html leaks.html --junit leaks.xml
    - exit "$recorded"
  artifacts: *leakloop-report
