CREATE TABLE nodes (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  url TEXT NOT NULL,
  -- What the operator wants of it.
  mode TEXT NOT NULL,
  mode_set_by TEXT NOT NULL,
  -- By the database's clock.
  lease_until BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  report TEXT NOT NULL
);

ALTER TABLE sandboxes ADD COLUMN node_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN epoch BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN claimed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN archive_id TEXT;
ALTER TABLE sandboxes ADD COLUMN stowed BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sandboxes_by_node ON sandboxes (node_id, claimed, id) WHERE state <> 'deleted';
CREATE INDEX operations_unfinished ON operations (sandbox_id, id) WHERE completed_at IS NULL;
