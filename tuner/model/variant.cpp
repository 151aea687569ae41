#include "tuner/model/variant.h"

#include <fmt/format.h>

#include <charconv>

#include "tuner/base/bytes.h"

namespace ndtune {
namespace {

constexpr std::size_t kSourceIdDigits = 16;

}  // namespace

SourceId source_id(std::string_view code) {
  return parse_source_id(sha256(code).substr(0, kSourceIdDigits));
}

std::string format_source_id(SourceId id) { return fmt::format("{:0{}x}", id, kSourceIdDigits); }

SourceId parse_source_id(std::string_view text) {
  SourceId id = kOwnSource;
  const bool whole = std::from_chars(text.begin(), text.end(), id, 16).ptr == text.end();
  return whole && id != kOwnSource ? id : kUnstoredSource;
}

}  // namespace ndtune
