name: tests
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu  # torch without CUDA
jobs:
  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: .ci/run
  lower-bounds:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the oldest version that pyproject.toml admits of each dependency
        run: |
          pip install uv
          uv venv --seed
          uv pip install --resolution=lowest-direct --torch-backend=cpu \
            --requirements=pyproject.toml --all-extras --editable .
      - run: .venv/bin/pytest -n 2 --dist=worksteal --benchmark-disable
        env:
          OMP_NUM_THREADS: 1
