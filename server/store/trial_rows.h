#pragma once

// Trials in the database.

#include <chrono>
#include <optional>
#include <vector>

#include "server/store/database.h"
#include "tuner/lookup/documents.h"
#include "tuner/model/device.h"
#include "tuner/model/kernel.h"
#include "tuner/model/trial.h"

namespace ndtune {

/// The trials of one job at one size. The manifest must outlive it.
class TrialRows {
 public:
  TrialRows(std::int64_t job, const Manifest& manifest, const Size& size);

  void mark_launching(Sql& sql, const Config& config) const;
  void unmark(Sql& sql, const Config& config) const;
  /// Notes when the trial first ended, on a clock that starts with this object and goes on from
  /// the trials that are stored already. So time that a job spends suspended does not count.
  void save(Sql& sql, const Trial& trial) const;

  /// In the order of their first launch.
  [[nodiscard]] std::vector<Trial> load(Sql& sql, std::int64_t offset = 0,
                                        std::int64_t limit = -1) const;
  /// In the same order, each as its configuration with `outcome`, and with `time_us`, `elapsed` and
  /// `detail` where it has them.
  [[nodiscard]] Json timeline(Sql& sql, std::int64_t offset, std::int64_t limit,
                              bool with_detail) const;
  [[nodiscard]] OutcomeCounts count(Sql& sql) const;
  /// The first trial of each failing outcome.
  [[nodiscard]] std::vector<Trial> first_failures(Sql& sql) const;
  [[nodiscard]] std::optional<Trial> fastest(Sql& sql) const;

 private:
  [[nodiscard]] std::vector<Trial> where(Sql& sql, const std::string& rest) const;
  [[nodiscard]] std::string key(const Config& config) const;

  std::int64_t job_;
  const Manifest& manifest_;
  std::string size_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  mutable std::optional<Seconds> elapsed_before_;  ///< guarded by the database's one writer
};

}  // namespace ndtune
