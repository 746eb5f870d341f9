-- Columns are for what queries select by. The rest of a record is JSON, in `document`.

CREATE TABLE sandboxes (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations (id),
  name TEXT,
  state TEXT NOT NULL,
  template_name TEXT NOT NULL,
  updated_at BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX sandboxes_by_start ON sandboxes (organization_id, started_at, id)
  WHERE state <> 'deleted';
CREATE INDEX sandboxes_listed ON sandboxes (organization_id, id) WHERE state <> 'deleted';
CREATE INDEX sandboxes_deleted ON sandboxes (updated_at) WHERE state = 'deleted';

CREATE TABLE sandbox_metadata (
  sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
  key TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (sandbox_id, key)
);

CREATE TABLE operations (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations (id),
  sandbox_id TEXT NOT NULL,
  completed_at BIGINT,
  document TEXT NOT NULL
);
CREATE INDEX operations_by_completion ON operations (completed_at);
CREATE INDEX operations_by_sandbox ON operations (sandbox_id, completed_at);

CREATE TABLE idempotency_keys (
  organization_id TEXT NOT NULL REFERENCES organizations (id),
  scope TEXT NOT NULL,
  key TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  result_id TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (organization_id, scope, key)
);
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (expires_at);

CREATE TABLE releases (
  digest TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  document TEXT NOT NULL
);

CREATE TABLE release_tags (
  name TEXT NOT NULL,
  tag TEXT NOT NULL,
  digest TEXT NOT NULL REFERENCES releases (digest),
  PRIMARY KEY (name, tag)
);

CREATE TABLE settings (
  name TEXT PRIMARY KEY,
  value TEXT NOT NULL
);
