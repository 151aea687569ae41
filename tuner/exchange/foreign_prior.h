#pragma once

#include <optional>
#include <vector>

#include "tuner/model/trial.h"

namespace ndtune {

/// Times that another tuner measured, under its own names for things. They steer a search, and are
/// never served.
struct ForeignPrior {
  static constexpr std::size_t kMostParameters = 60;
  static constexpr std::size_t kMostRows = 4096;

  struct Row {
    std::vector<std::optional<std::int64_t>> values;  ///< one for each parameter
    std::optional<double> time_us;                    ///< empty: it failed
  };

  std::string kernel;  ///< a kernel's or a function's name; empty if the file does not say
  std::string device = {};
  Size size = {};
  std::vector<std::string> parameters = {};
  std::vector<Row> rows = {};

  /// Keeps the fastest rows and an even spread of the rest, up to `kMostRows`.
  void thin();

  /// The rows as trials of a kernel, with block sizes as local sizes. Of rows that differ only in
  /// what the kernel lacks, the fastest counts. Empty if it says nothing about that kernel, or if
  /// it names no kernel and has other parameters.
  [[nodiscard]] std::vector<Trial> as_trials(const Manifest& manifest) const;
};

/// What Kernel Tuner calls the local size along one dimension.
inline std::string block_size_name(std::size_t d) { return std::string("block_size_") + "xyz"[d]; }

Json write_prior(const ForeignPrior& prior);
/// Throws InputError.
ForeignPrior read_prior(const Field& field);

}  // namespace ndtune
