# Makes a draft release from a tag. A maintainer looks it over and publishes it.
name: Release
on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/release "$GITHUB_REF_NAME"
      - run: gh release create --draft --verify-tag "$GITHUB_REF_NAME" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
