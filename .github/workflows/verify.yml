# This installs and runs submitted code, so it has no secrets, no write access and no cache.
name: verify
on:
  pull_request:
    paths: ["leaderboard/results/**"]
permissions:
  contents: read
env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu  # torch without CUDA
jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Find the commit that the pull request was merged onto
        run: echo "BASE=$(git rev-parse HEAD^1)" >> "$GITHUB_ENV"
      - name: Only this repository's own branches may mark an entry as re-run
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: git diff --exit-code "$BASE" -- leaderboard/results/verified.txt
      - name: Install unlearnbench; for a fork, the base branch's
        env:
          FORK: ${{ github.event.pull_request.head.repo.full_name != github.repository }}
        run: |
          if [ "$FORK" = true ]; then pip install "git+file://$PWD@$BASE"; else pip install .; fi
      - name: Check every entry's arithmetic
        run: unlearnbench verify --no-run leaderboard/results
      # CelebA may not be passed on, so its entries stay self-reported until someone who has it
      # runs `unlearnbench verify --record`.
      - name: Run the new entries again
        run: |
          if ! git diff --quiet --diff-filter=d "$BASE" -- 'leaderboard/results/cifar10-*.json'; then
            unlearnbench data download cifar10
          fi
          git diff -z --name-only --diff-filter=d "$BASE" -- \
            'leaderboard/results/digits-*.json' 'leaderboard/results/cifar10-*.json' |
            xargs -0 --no-run-if-empty -n 1 unlearnbench verify --install
