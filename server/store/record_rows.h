#pragma once

// Results in the database, as they move between hosts.

#include <map>

#include "server/store/database.h"
#include "tuner/exchange/archive.h"

namespace ndtune {

/// Null if this version was never stored.
std::shared_ptr<const Kernel> find_version(Sql& sql, const std::string& version);

struct RecordQuery {
  std::string device = {};  ///< an id; empty for all
  std::string after = {};   ///< the cursor of an earlier record
  bool history = true;
  bool trials = true;
};

/// Visits a version's records in a fixed order, while `visit` returns true, and then returns the
/// cursor to go on from, or nothing at the end. It leaves out what no import would take: a result
/// that has become illegal under another driver is not served either. `left_out` gets a sentence
/// for each.
std::string visit_records(Sql& sql, const Kernel& kernel, const RecordQuery& query,
                          const std::function<bool(const Record&)>& visit,
                          std::vector<std::string>* left_out = nullptr);

struct MergeCounts {
  std::int64_t stored = 0;
  std::int64_t unchanged = 0;  ///< it was here already
  std::int64_t kept = 0;       ///< what is here prevails
};

/// Stores each record that supersedes what is here, and returns those. Their version and devices
/// must be stored.
std::vector<const Record*> merge_records(Sql& sql, const KernelArchive& archive,
                                         const std::vector<Device>& present, MergeCounts& counts);

/// By kernel version, a stamp that changes whenever its results on this model do.
using Revisions = std::map<std::string, std::int64_t>;
Revisions load_revisions(Sql& sql, const std::string& device);
/// The reply of `GET /results/revisions`. Reading throws InputError.
Json write_revisions(const Revisions& revisions);
Revisions read_revisions(const Field& field);
/// Changes when the revisions do, and costs much less.
std::int64_t sum_revisions(Sql& sql, const std::string& device);

}  // namespace ndtune
