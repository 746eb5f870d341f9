-- What a fleet keeps in its object store, and who needs it. A standalone server leaves these empty.

CREATE TABLE stored_files (
  name TEXT PRIMARY KEY,
  object_key TEXT NOT NULL,
  size_bytes BIGINT NOT NULL
);

-- A row may come before its file, and before the record of its owner.
CREATE TABLE file_owners (
  owner TEXT NOT NULL,
  name TEXT NOT NULL,
  -- 0 once the owner is known to have been recorded.
  claimed_at BIGINT NOT NULL,
  PRIMARY KEY (owner, name)
);
CREATE INDEX file_owners_by_name ON file_owners (name);

CREATE TABLE bundles (
  key TEXT PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  -- '' unless it is of use to one release only.
  release_digest TEXT NOT NULL,
  used_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX bundles_by_release ON bundles (release_digest);

CREATE TABLE uploads (
  organization_id TEXT NOT NULL,
  name TEXT NOT NULL,
  id TEXT NOT NULL UNIQUE,
  digest TEXT NOT NULL,
  size_bytes BIGINT NOT NULL,
  used_at BIGINT NOT NULL,
  PRIMARY KEY (organization_id, name)
);

-- The releases that a node may be using though no other record says so.
CREATE TABLE release_users (
  node_id TEXT NOT NULL,
  digest TEXT NOT NULL,
  -- 1 for a built-in template as the node's own binary describes it.
  is_own BIGINT NOT NULL,
  noted_at BIGINT NOT NULL,
  PRIMARY KEY (node_id, digest, is_own)
);

CREATE TABLE sweep_turns (
  name TEXT PRIMARY KEY,
  busy_until BIGINT NOT NULL,
  listed_at BIGINT NOT NULL
);

ALTER TABLE builds ADD COLUMN node_id TEXT NOT NULL DEFAULT '';
