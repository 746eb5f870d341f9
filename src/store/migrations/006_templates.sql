-- `releases` says what a digest stands for, and outlives a template while a sandbox needs it.
-- These say whose it is. The organization of a built-in template is ''.

DROP TABLE release_tags;

CREATE TABLE templates (
  organization_id TEXT NOT NULL,
  name TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  document TEXT NOT NULL,
  PRIMARY KEY (organization_id, name)
);

CREATE TABLE template_releases (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL,
  name TEXT NOT NULL,
  digest TEXT NOT NULL REFERENCES releases (digest),
  build_id TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  -- When it was last published or lost a tag.
  wanted_at BIGINT NOT NULL,
  UNIQUE (organization_id, name, digest),
  FOREIGN KEY (organization_id, name) REFERENCES templates (organization_id, name) ON DELETE CASCADE
);
CREATE INDEX template_releases_by_digest ON template_releases (digest);

CREATE TABLE template_tags (
  organization_id TEXT NOT NULL,
  name TEXT NOT NULL,
  tag TEXT NOT NULL,
  release_id TEXT NOT NULL REFERENCES template_releases (id) ON DELETE CASCADE,
  created_at BIGINT NOT NULL,
  PRIMARY KEY (organization_id, name, tag)
);
CREATE INDEX template_tags_by_release ON template_tags (release_id);

CREATE TABLE builds (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations (id),
  name TEXT NOT NULL,
  state TEXT NOT NULL,
  updated_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX builds_by_template ON builds (organization_id, name, id);
