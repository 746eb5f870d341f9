# `./dev docs` builds this into build/site. The home page is README.md.
site_name: Sandlot
site_description: microVM sandboxes for AI agents' untrusted code, on your own machines
site_url: !ENV [SANDLOT_SITE_URL, null]
repo_url: !ENV [SANDLOT_REPO_URL, null]
edit_uri: ""
site_dir: build/site
hooks: [tools/docs/site_hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.top]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Guides:
      - first-sandbox.md
      - guides/moving.md
      - guides/templates.md
      - guides/egress-and-secrets.md
      - guides/fork.md
      - guides/pools.md
      - guides/standalone.md
      - kubernetes.md
      - guides/troubleshooting.md
  - Using it:
      - cli.md
      - dashboard.md
      - mcp.md
      - api.md
      - e2b.md
      - interpreter.md
      - files.md
      - ports.md
      - network.md
      - secrets.md
      - templates.md
      - images.md
      - catalog.md
      - snapshots.md
      - pools.md
  - Operating it:
      - configuration.md
      - security.md
      - vmms.md
      - tenancy.md
      - monitoring.md
      - durability.md
      - fleet.md
      - gateways.md
      - postgres.md
      - object-store.md
      - kubernetes-resources.md
  - Reference:
      - reference/cli.md
      - reference/configuration.md
      - reference/api.md
      - reference/api-objects.md
      - limits.md
  - The project:
      - architecture.md
      - link.md
      - performance.md
      - reliability.md
      - contributing.md
      - development.md
