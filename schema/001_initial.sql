-- Times are Unix seconds. A `size` is text such as nx:256,ny:64. docs/architecture.md gives the
-- form of the JSON columns.

CREATE TABLE devices (
  id TEXT PRIMARY KEY,
  description TEXT NOT NULL  -- JSON: the model, its limits and the driver that it was last seen with
) STRICT;

CREATE TABLE kernel_versions (
  version TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  description TEXT NOT NULL,  -- JSON: the manifest and the self-contained source
  registered_at INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;
CREATE INDEX kernel_versions_by_name ON kernel_versions (name);

CREATE TABLE kernel_files (
  version TEXT NOT NULL REFERENCES kernel_versions,
  name TEXT NOT NULL,
  content BLOB NOT NULL,
  PRIMARY KEY (version, name)
) STRICT;

-- The current version of each name.
CREATE TABLE kernels (
  name TEXT PRIMARY KEY,
  version TEXT NOT NULL REFERENCES kernel_versions,
  origin TEXT NOT NULL  -- bundled, folder or api
) STRICT;

CREATE TABLE jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  version TEXT NOT NULL REFERENCES kernel_versions,
  device TEXT NOT NULL REFERENCES devices,
  request TEXT NOT NULL,  -- JSON: sizes, budget and other options
  state TEXT NOT NULL,    -- queued, running, done, failed or cancelled
  sizes_done INTEGER NOT NULL DEFAULT 0,
  spent REAL NOT NULL DEFAULT 0,  -- seconds of the budget
  choosing REAL NOT NULL DEFAULT 0,  -- of which the device waited for the search
  interruptions INTEGER NOT NULL DEFAULT 0,  -- deaths of the daemon since the last new trial
  deferrals INTEGER NOT NULL DEFAULT 0,
  message TEXT NOT NULL DEFAULT '',
  created_at INTEGER NOT NULL,
  finished_at INTEGER
) STRICT;
CREATE INDEX jobs_by_state ON jobs (state);

CREATE TABLE trials (
  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
  size TEXT NOT NULL,
  config TEXT NOT NULL,  -- JSON: params and local size
  outcome TEXT,          -- null during the first launch
  time_us REAL NOT NULL DEFAULT 0,
  own_local_bytes INTEGER NOT NULL DEFAULT 0,
  detail TEXT NOT NULL DEFAULT '',
  UNIQUE (job, size, config)
) STRICT;

-- Every change of winner, and every pin. Never pruned.
CREATE TABLE history (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  version TEXT NOT NULL REFERENCES kernel_versions,
  device TEXT NOT NULL REFERENCES devices,
  size TEXT NOT NULL,
  cause TEXT NOT NULL,   -- tuned, pinned, unpinned or rolled_back
  result TEXT NOT NULL,  -- JSON
  at INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;
CREATE INDEX history_by_result ON history (version, device, size);

-- What lookups are answered from.
CREATE TABLE best (
  version TEXT NOT NULL REFERENCES kernel_versions,
  device TEXT NOT NULL REFERENCES devices,
  size TEXT NOT NULL,
  result TEXT NOT NULL,  -- JSON
  entry INTEGER NOT NULL REFERENCES history,  -- where tuning first chose this winner
  search INTEGER REFERENCES jobs,             -- the last job that searched, kept as a prior
  PRIMARY KEY (version, device, size)
) STRICT;
CREATE INDEX best_by_search ON best (search);

-- An empty kernel or device means all of them.
CREATE TABLE schedules (
  kernel TEXT NOT NULL,
  device TEXT NOT NULL,
  every REAL,  -- seconds; null means never
  window TEXT NOT NULL DEFAULT '',  -- HH:MM-HH:MM in local time
  PRIMARY KEY (kernel, device)
) STRICT;
INSERT INTO schedules (kernel, device, every) VALUES ('', '', 86400);
