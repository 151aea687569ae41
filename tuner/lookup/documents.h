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

#include "tuner/model/named_config.h"
#include "tuner/model/trial.h"

namespace ndtune {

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
  std::optional<NamedVariant> variant;      ///< `rewrite`; empty for the kernel's own source
  std::shared_ptr<const std::string> code;  ///< shared with the table, since it can be long
  std::optional<std::string> unrewritten;   ///< why there is no variant, if one was asked for
};

/// Takes the document by value, so that a lookup moves its texts and copies none.
Json write_answer_document(AnswerDocument answer);
AnswerDocument read_answer_document(const Field& field);

}  // namespace ndtune
