CREATE TABLE warm_pools (
  id TEXT PRIMARY KEY,
  document TEXT NOT NULL
);
