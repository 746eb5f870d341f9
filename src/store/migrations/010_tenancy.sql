ALTER TABLE organizations ADD COLUMN disabled BIGINT NOT NULL DEFAULT 0;
-- A deleted organization's row stays, for the old records that refer to it.
ALTER TABLE organizations ADD COLUMN deleted_at BIGINT;
-- Null is no limit.
ALTER TABLE organizations ADD COLUMN max_sandboxes BIGINT;
ALTER TABLE organizations ADD COLUMN max_running BIGINT;
ALTER TABLE organizations ADD COLUMN max_vcpus BIGINT;
ALTER TABLE organizations ADD COLUMN max_memory_mib BIGINT;
ALTER TABLE organizations ADD COLUMN max_requests_per_minute BIGINT;

ALTER TABLE sandboxes ADD COLUMN counts_as_running BIGINT NOT NULL DEFAULT 0;
UPDATE sandboxes SET counts_as_running = 1
  WHERE state NOT IN ('suspended', 'stopped', 'failed', 'deleting', 'deleted');
CREATE INDEX sandboxes_running ON sandboxes (organization_id, id) WHERE counts_as_running = 1;

ALTER TABLE users ADD COLUMN password_hash TEXT;
CREATE INDEX users_by_email ON users (email, id);

-- A login's token is a key of the kind 'login'.
ALTER TABLE api_keys ADD COLUMN kind TEXT NOT NULL DEFAULT 'plain';
ALTER TABLE api_keys ADD COLUMN scopes TEXT;
ALTER TABLE api_keys ADD COLUMN expires_at BIGINT;
ALTER TABLE api_keys ADD COLUMN revoked_at BIGINT;
CREATE INDEX api_keys_by_organization ON api_keys (organization_id, id);
CREATE INDEX api_keys_by_user ON api_keys (user_id);

CREATE TABLE login_attempts (
  account_hash TEXT NOT NULL,
  address TEXT NOT NULL,
  attempts BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (account_hash, address)
);

-- These outlive whatever they name.
CREATE TABLE audit_events (
  id TEXT PRIMARY KEY,
  organization_id TEXT NOT NULL,
  user_id TEXT NOT NULL,
  key_id TEXT NOT NULL,
  status BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX audit_events_by_organization ON audit_events (organization_id, id);
CREATE INDEX audit_events_by_time ON audit_events (created_at);

CREATE TABLE audit_targets (
  event_id TEXT NOT NULL REFERENCES audit_events (id) ON DELETE CASCADE,
  target TEXT NOT NULL,
  PRIMARY KEY (event_id, target)
);
CREATE INDEX audit_targets_by_target ON audit_targets (target, event_id);
