#pragma once

#include "server/store/database.h"

namespace ndtune {

/// Deletes the data files of the oldest kernels that `ndtune run` recorded, until the rest take at
/// most `most_bytes`. Their results stay. Spared are those with a job to come, and those recorded
/// without outputs by releases up to 0.2.1, which do not count either.
void trim_captured_data(Sql& sql, std::int64_t most_bytes);

}  // namespace ndtune
