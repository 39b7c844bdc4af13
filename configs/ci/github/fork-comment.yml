# For pull requests from forks, part two: post the results. This runs from the default branch with
# a token that can write, so it must never check out or run the pull request's code.
name: Comment
on:
  workflow_run:
    workflows: [Tests]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write
  statuses: write

jobs:
  comment:
    if: github.event.workflow_run.conclusion != 'skipped'
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/culprit@main
        with:
          merge: culprit-*
