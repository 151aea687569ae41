-- The trials that came with an imported result. They count until a search is run here.
CREATE TABLE imported_trials (
  version TEXT NOT NULL REFERENCES kernel_versions,
  device TEXT NOT NULL REFERENCES devices,
  size TEXT NOT NULL,
  trials TEXT NOT NULL,  -- JSON
  PRIMARY KEY (version, device, size)
) STRICT;

-- What other tuners measured. Neither the kernel nor the device need be known here.
CREATE TABLE foreign_priors (
  id INTEGER PRIMARY KEY,
  hash TEXT NOT NULL UNIQUE,
  kernel TEXT NOT NULL,  -- empty if the file did not say
  device TEXT NOT NULL,  -- a name, not an id
  size TEXT NOT NULL,    -- JSON: a list of lengths
  prior TEXT NOT NULL    -- JSON
) STRICT;
CREATE INDEX foreign_priors_by_kernel ON foreign_priors (kernel);

-- A stamp that changes with any result of a kernel version on a model, so that a fleet can tell
-- cheaply what to exchange. It is random, so a restored backup never repeats one.
CREATE TABLE revisions (
  device TEXT NOT NULL,
  version TEXT NOT NULL,
  stamp INTEGER NOT NULL DEFAULT (1 + (random() & 0xFFFFFFFFFF)),
  PRIMARY KEY (device, version)
) STRICT, WITHOUT ROWID;
INSERT INTO revisions (device, version) SELECT DISTINCT device, version FROM best;

CREATE TRIGGER revise_new_result AFTER INSERT ON best BEGIN
  INSERT INTO revisions (device, version) VALUES (new.device, new.version)
    ON CONFLICT DO UPDATE SET stamp = excluded.stamp;
END;
CREATE TRIGGER revise_changed_result AFTER UPDATE OF result ON best BEGIN
  INSERT INTO revisions (device, version) VALUES (new.device, new.version)
    ON CONFLICT DO UPDATE SET stamp = excluded.stamp;
END;

-- What the nodes of a fleet are tuning, so that the others wait for the result.
CREATE TABLE claims (
  work TEXT PRIMARY KEY,  -- JSON: the version, model, driver and size
  node TEXT NOT NULL,
  until INTEGER NOT NULL
) STRICT;
