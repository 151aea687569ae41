-- How often ndtune has died while a candidate of an unfinished job was in its first launch.
CREATE TABLE interrupted_launches (
  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
  size TEXT NOT NULL,
  config TEXT NOT NULL,
  deaths INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (job, size, config)
) STRICT;

-- Format 4 held one such death against the candidate.
DELETE FROM trials WHERE outcome = 'crashed' AND detail = 'ndtune itself died during this launch';
