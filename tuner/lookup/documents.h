#pragma once

// The REST documents that need nothing of the server. They name params and size variables, so
// that they can be read without the kernel's manifest. Readers throw InputError.

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tuner/model/manifest.h"
#include "tuner/model/trial.h"

namespace ndtune {

/// A size, params or buffer lengths, in the manifest's order.
using NamedValues = std::vector<std::pair<std::string, std::int64_t>>;

NamedValues name_size(const Size& size, const Manifest& manifest);
Json write_named_values(const NamedValues& values);
NamedValues read_named_values(const Field& field);

/// The first `dimensions` lengths of an extent.
inline Size lengths_of(const Extent& extent, std::size_t dimensions) {
  return {extent.begin(), extent.begin() + static_cast<std::ptrdiff_t>(dimensions)};
}

/// A Rewrite with as many dimensions as its kernel has.
struct NamedRewrite {
  Size work_per_item;
  bool contiguous = false;
  bool overlap = false;

  auto operator<=>(const NamedRewrite&) const = default;
};

/// A Config that can be read without its manifest. Its JSON is that of `write_config`.
struct NamedConfig {
  NamedValues params;
  std::optional<Size> local;
  std::optional<NamedRewrite> rewrite;

  auto operator<=>(const NamedConfig&) const = default;
};

NamedConfig name_config(const Config& config, const Manifest& manifest);
/// Throws InputError if it does not fit the manifest.
Config resolve_config(const NamedConfig& config, const Manifest& manifest);
Json write_named_config(const NamedConfig& config);
NamedConfig read_named_config(const Field& field);
/// For people, as `describe_config` writes it.
std::string describe_named_config(const NamedConfig& config);

/// How many trials had each Outcome.
using OutcomeCounts = std::array<std::int64_t, kOutcomeNames.size()>;

Json write_outcome_counts(const OutcomeCounts& counts);
OutcomeCounts read_outcome_counts(const Field& field);

/// Where an answer comes from: the size itself, another tuned size, or the kernel's default.
enum class AnswerMatch : std::uint8_t { exact, nearest, fallback };

const char* match_name(AnswerMatch match);

/// The value of a scalar argument. One of a vector type has several components.
using ScalarValue = std::vector<std::variant<std::int64_t, std::uint64_t, double>>;

Json write_scalar_value(const ScalarValue& value);

/// The body of `GET /tune`. docs/api.md describes each field.
struct AnswerDocument {
  struct Stage {
    std::string entry;
    Size global;
    std::optional<Size> local;      ///< empty: the driver chooses
    std::vector<std::string> args;  ///< only if there are several stages
  };

  struct Measurement {
    NamedValues size;
    double time_us = 0;
    double default_time_us = 0;
    Timestamp at;
  };

  std::string kernel;
  std::string device;
  NamedValues size;
  AnswerMatch match = AnswerMatch::fallback;
  bool verified = false;
  bool stale = false;
  NamedValues params;
  std::string options;
  std::vector<Stage> launches;
  NamedValues counts;
  std::vector<std::pair<std::string, ScalarValue>> values;
  std::string source_hash;
  std::optional<Measurement> measured;  ///< empty for the default
  bool pinned = false;
  std::string warning;
  std::optional<NamedRewrite> rewrite;
  std::shared_ptr<const std::string> code;  ///< shared with the kernel, since it can be long
  std::optional<std::string> unrewritten;   ///< why there is no `rewrite`, if one was asked for
};

/// Takes the document by value, so that a lookup moves its texts and copies none.
Json write_answer_document(AnswerDocument answer);
AnswerDocument read_answer_document(const Field& field);

}  // namespace ndtune
