-- With these, neither a lookup nor the daemon's planning reads the results that it does not need.
CREATE INDEX best_with_faults ON best (version, device)
  WHERE result ->> 'unportable' != '[]' OR result ->> 'default_fails';
CREATE INDEX best_by_age ON best (version, device, result ->> 'at');
CREATE INDEX best_by_driver ON best (version, device, result ->> 'driver');
