# For pull requests from forks, part one: run the tests with a token that cannot write.
name: Tests
on: pull_request

permissions:
  contents: read

jobs:
  gpu:
    runs-on: [self-hosted, gpu]
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: OWNER/culprit@main
        with:
          run: python -m pytest tests/
          post: false
          artifact: culprit-gpu
