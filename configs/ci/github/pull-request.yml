# One job, one comment.
name: Tests
on: [pull_request, merge_group]

permissions:
  contents: read
  pull-requests: write
  statuses: write

jobs:
  gpu:
    runs-on: [self-hosted, gpu]
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: OWNER/culprit@main
        with:
          run: python -m pytest tests/
