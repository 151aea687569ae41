-- The generated code that variants were verified with. Results name it by its id.
CREATE TABLE variant_sources (
  version TEXT NOT NULL REFERENCES kernel_versions,
  id TEXT NOT NULL,  -- from the hash of the code
  code TEXT NOT NULL,
  PRIMARY KEY (version, id)
) STRICT;
