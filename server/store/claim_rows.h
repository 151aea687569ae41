#pragma once

// Which node of a fleet is tuning what, in the central daemon's database.

#include "server/store/database.h"

namespace ndtune {

/// Gives `work` to `node` until `until`, unless another node holds it at `at`.
bool claim_work(Sql& sql, const std::string& work, const std::string& node, Timestamp at,
                Timestamp until);

}  // namespace ndtune
