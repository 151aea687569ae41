-- Seconds that the job had spent on this size when the trial first ended. Null for trials from
-- format 1, and for a launch that ndtune itself died in.
ALTER TABLE trials ADD COLUMN elapsed REAL;
