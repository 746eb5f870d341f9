CREATE TABLE secrets (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations (id),
  name TEXT NOT NULL,
  version BIGINT NOT NULL,
  metadata TEXT NOT NULL,
  sealed_value TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  UNIQUE (organization_id, name)
);

CREATE TABLE credential_references (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations (id),
  request_id TEXT NOT NULL,
  provider TEXT NOT NULL,
  secret_name TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  UNIQUE (organization_id, request_id)
);
