# Two GPU models in two shards each, merged into one comment.
name: Tests
on: [pull_request, merge_group]

permissions:
  contents: read

jobs:
  gpu:
    strategy:
      fail-fast: false
      matrix:
        gpu: [a100, h100]
        shard: [1, 2]
    runs-on: [self-hosted, "${{ matrix.gpu }}"]
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: OWNER/culprit@main
        with:
          run: python -m pytest tests/
          options: --shard ${{ matrix.shard }}/2
          post: false
          artifact: culprit-${{ matrix.gpu }}-${{ matrix.shard }}

  comment:
    needs: gpu
    if: "!cancelled()"
    runs-on: ubuntu-latest
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: OWNER/culprit@main
        with:
          merge: culprit-*
          job-status: ${{ needs.gpu.result }}
