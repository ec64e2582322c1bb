name: gate
on:
  pull_request:
  push:
    branches: [main]  # fills the cache that pull requests restore
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./
        with:
          install: ""
          data: cifar10
          cache: true  # all of it comes from public data
          options: |
            --suite=digits,cifar10
            --method=lbhr,tsbgrm
