name: unlearnbench gate
description: Gate unlearning methods against the base branch's thresholds and baselines
inputs:
  options:
    description: Options for `unlearnbench run`, one to a line; else [tool.unlearnbench] decides
    default: ""
  install:
    description: What pip installs beside unlearnbench, as an editable package; empty for nothing
    default: "."
  data:
    description: Suites whose data to download, separated by spaces
    default: ""
  cache:
    description: >-
      Whether to keep decoded images, features and models between runs: true, false, or auto for
      private repositories only. Anyone who can open a pull request can read that cache.
    default: auto
  python-version:
    description: The Python to use
    default: "3.15"
  artifact:
    description: The name of the artefact with the summary, JUnit XML and scorecards
    default: unlearnbench
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
    - name: Install
      shell: bash
      env:
        INSTALL: ${{ inputs.install }}
        DATA: ${{ inputs.data }}
      run: |
        # PyPI's torch for Linux brings gigabytes of CUDA. pip prefers a +cpu build of the same version.
        if [ "$RUNNER_OS" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then
          export PIP_EXTRA_INDEX_URL="${PIP_EXTRA_INDEX_URL:-} https://download.pytorch.org/whl/cpu"
        fi
        packages=("$GITHUB_ACTION_PATH")
        # In this repository's own runs, --base must find the installed limits in git.
        if [ "$GITHUB_ACTION_PATH" -ef "$GITHUB_WORKSPACE" ]; then packages=(-e "$GITHUB_ACTION_PATH"); fi
        if [ -n "$INSTALL" ]; then packages+=(-e "$INSTALL"); fi
        if [[ "$DATA" == *celeba* ]]; then packages+=(gdown); fi
        pip install "${packages[@]}"
    # Entries are keyed by content, so any earlier cache is safe to start from. GitHub keeps what
    # a pull request saves away from the base branch. The data folder is never cached.
    - name: Locate the cache
      id: where
      if: inputs.cache == 'true' || (inputs.cache == 'auto' && github.event.repository.private)
      shell: bash
      env:
        VARIANT: ${{ toJSON(inputs) }}
      run: |
        python - >> "$GITHUB_OUTPUT" <<'END'
        import os
        from huggingface_hub.constants import HF_HUB_CACHE
        from unlearnbench.system.files import cache_folder
        from unlearnbench.system.hashing import digest

        print("paths<<END", cache_folder(), HF_HUB_CACHE, "END", sep="\n")
        print(f"prefix=unlearnbench-{os.environ['RUNNER_OS']}-{digest(os.environ['VARIANT'])}-")
        END
    - uses: actions/cache/restore@v5
      id: restored
      if: steps.where.outcome == 'success'
      with:
        path: ${{ steps.where.outputs.paths }}
        key: ${{ steps.where.outputs.prefix }}${{ github.sha }}
        restore-keys: ${{ steps.where.outputs.prefix }}
    - name: Gate
      shell: bash
      env:
        OPTIONS: ${{ inputs.options }}
        DATA: ${{ inputs.data }}
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
      run: |
        for suite in $DATA; do unlearnbench data download "$suite"; done
        options=()
        while IFS= read -r line; do
          if [ -n "$line" ]; then options+=("$line"); fi
        done <<< "$OPTIONS"
        if [ "$GITHUB_EVENT_NAME" = pull_request ]; then
          # The event's base can lag behind the commit that the pull request was merged onto.
          git cat-file -e "$GITHUB_SHA^1" || git fetch --no-tags --depth=2 origin "$GITHUB_SHA"
          BASE=$(git rev-parse --verify "$GITHUB_SHA^1")
        fi
        if [ -n "$BASE" ]; then
          git cat-file -e "$BASE^{commit}" || git fetch --no-tags --depth=1 origin "$BASE"
          options+=("--base=$BASE")
        fi
        unlearnbench run --summary=gate/summary.md --junitxml=gate/junit.xml \
          --scorecards=gate/scorecards "${options[@]}"
    - uses: actions/cache/save@v5
      if: always() && steps.where.outcome == 'success' && steps.restored.outputs.cache-hit != 'true'
      with:
        path: ${{ steps.where.outputs.paths }}
        key: ${{ steps.where.outputs.prefix }}${{ github.sha }}
    - name: Summary
      if: always()
      shell: bash
      run: if [ -f gate/summary.md ]; then cat gate/summary.md >> "$GITHUB_STEP_SUMMARY"; fi
    - uses: actions/upload-artifact@v6
      if: always()
      with:
        name: ${{ inputs.artifact }}
        path: gate
