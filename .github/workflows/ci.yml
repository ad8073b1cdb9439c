# This file has never run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The script installs Debian's packages, and the test cluster makes its own namespaces.
    container:
      image: python:3.11-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
