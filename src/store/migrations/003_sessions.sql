CREATE TABLE sessions (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL,
  sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
  kind TEXT NOT NULL,
  state TEXT NOT NULL,
  request TEXT NOT NULL,
  token_hash TEXT NOT NULL UNIQUE,
  token_expires_at BIGINT NOT NULL,
  attaches BIGINT NOT NULL,
  started_at BIGINT,
  started_in_boot BIGINT NOT NULL,
  outcome TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  -- Ids begin with their kind, so it is the rest that sorts by age.
  position TEXT NOT NULL
);

CREATE INDEX sessions_by_sandbox ON sessions (sandbox_id, position);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
