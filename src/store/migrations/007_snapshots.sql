-- A snapshot outlives its sandbox, so `sandbox_id` may name none.

CREATE TABLE snapshots (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations (id),
  sandbox_id TEXT NOT NULL,
  name TEXT,
  tier TEXT NOT NULL,
  template_digest TEXT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX snapshots_listed ON snapshots (organization_id, id);
CREATE INDEX snapshots_by_sandbox ON snapshots (sandbox_id, id);
CREATE INDEX snapshots_by_name ON snapshots (organization_id, lower(name), id);
