#pragma once

// What the dashboard lists, read from the database a page at a time and kept nowhere.

#include <optional>
#include <string>
#include <vector>

#include "server/store/result_rows.h"

namespace ndtune {

struct Page {
  std::int64_t offset = 0;
  std::int64_t limit = 0;
};

/// `{"total", "kernels"}`: the kernels whose name holds `filter` in any ASCII case, by name. Each
/// has a summary of its results on each device that has any.
Json summarize_kernels(Sql& sql, const std::string& filter, Page page);

/// One device's summary for each device that has results for the version.
Json summarize_devices(Sql& sql, const std::string& version);

/// `{"total", "results"}`, by device and size. An empty `device` means all of them.
Json list_results(Sql& sql, const std::string& version, const std::string& device, Page page);

struct ResultOrigin {
  Json result;  ///< as it is stored
  /// The search behind it. Where there was none, as when the reference does not build, the latest
  /// job with trials at its size, unless that has been pruned.
  std::optional<std::int64_t> job;
};

/// Throws InputError if there is no result at this size.
ResultOrigin load_result_origin(Sql& sql, const Subject& subject, const Size& size);

}  // namespace ndtune
