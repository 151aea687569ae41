#pragma once

// Which node of a fleet is tuning what, in the central daemon's database.

#include "server/store/database.h"

namespace ndtune {

/// The body of `POST /results/claims`: a node asks to be the only one that tunes a size.
struct WorkClaim {
  /// A node that dies holds the others up for no longer than this.
  static constexpr std::chrono::seconds kLongest = std::chrono::hours(24);

  std::string version;
  std::string device;
  std::string driver;
  std::string size;
  std::string node;
  std::chrono::seconds length{0};
};

Json write_work_claim(const WorkClaim& claim);
/// Throws InputError.
WorkClaim read_work_claim(const Field& field);

/// Gives `work` to `node` until `until`, unless another node holds it at `at`.
bool claim_work(Sql& sql, const std::string& work, const std::string& node, Timestamp at,
                Timestamp until);

}  // namespace ndtune
