# Publishes the manual after each merge. In the repository's settings, the source of Pages must be
# "GitHub Actions". The references are committed, and .ci/run checks them, so nothing is compiled.
name: Manual

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

concurrency:
  group: manual
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      pages: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: pages
        uses: actions/configure-pages@v5
      - name: Build the site
        env:
          SANDLOT_SITE_URL: ${{ steps.pages.outputs.base_url }}
          SANDLOT_REPO_URL: ${{ github.server_url }}/${{ github.repository }}
        run: |
          python3 -m venv build/docs-venv
          build/docs-venv/bin/pip install --quiet --requirement tools/docs/requirements.txt
          build/docs-venv/bin/mkdocs build --strict
      - uses: actions/upload-pages-artifact@v4
        with:
          path: build/site

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
