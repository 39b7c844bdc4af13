# Trunk's results are recorded in a git ref, and pull requests are compared with them.
name: Tests
on:
  pull_request:
  merge_group:
  push:
    branches: [main]

jobs:
  pull-request:
    if: github.event_name != 'push'
    runs-on: [self-hosted, gpu]
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: OWNER/culprit@main
        with:
          run: python -m pytest tests/
          history: true

  # A job of its own, so that a pull request's token cannot write the history.
  trunk:
    if: github.event_name == 'push'
    runs-on: [self-hosted, gpu]
    permissions: {contents: write, statuses: write}
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: OWNER/culprit@main
        with:
          run: python -m pytest tests/
          history: true
