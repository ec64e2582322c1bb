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
  python-version:
    description: The Python to use
    default: "3.12"
  artifact:
    description: The name of the artefact with the summary, JUnit XML and scorecards
    default: unlearnbench
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
    - name: Install
      shell: bash
      env:
        INSTALL: ${{ inputs.install }}
      run: |
        pip install -e "$GITHUB_ACTION_PATH"
        if [ -n "$INSTALL" ]; then pip install -e "$INSTALL"; fi
    # Entries are keyed by content, so any earlier cache is safe to start from. GitHub keeps what
    # a pull request saves away from the base branch.
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cache/unlearnbench
          ~/.cache/huggingface
          ~/.local/share/unlearnbench
        key: unlearnbench-${{ runner.os }}-${{ github.sha }}
        restore-keys: unlearnbench-${{ runner.os }}-
    - name: Gate
      shell: bash
      env:
        OPTIONS: ${{ inputs.options }}
        DATA: ${{ inputs.data }}
        BASE: ${{ github.event.pull_request.base.sha }}
      run: |
        for suite in $DATA; do unlearnbench data download "$suite"; done
        options=()
        while IFS= read -r line; do
          if [ -n "$line" ]; then options+=("$line"); fi
        done <<< "$OPTIONS"
        if [ -n "$BASE" ]; then
          git cat-file -e "$BASE^{commit}" || git fetch --no-tags --depth=1 origin "$BASE"
          options+=("--base=$BASE")
        fi
        unlearnbench run --summary=gate/summary.md --junitxml=gate/junit.xml \
          --scorecards=gate/scorecards "${options[@]}"
    - name: Summary
      if: always()
      shell: bash
      run: if [ -f gate/summary.md ]; then cat gate/summary.md >> "$GITHUB_STEP_SUMMARY"; fi
    - uses: actions/upload-artifact@v4
      if: always()
      with:
        name: ${{ inputs.artifact }}
        path: gate
