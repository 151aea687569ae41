#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/model/tokens.h"

namespace ndtune {

/// The source, and then its `-D` options as the macros that they are.
std::string with_options(std::string_view source, std::string_view options);

/// The contents of each `[...]` that follows `tokens[name]`.
std::vector<std::span<const Token>> subscripts(const std::vector<Token>& tokens, std::size_t name);

/// What can be told about OpenCL C source without compiling it.
class SourceFacts {
 public:
  explicit SourceFacts(std::string_view source);

  /// Whether defining `name` could change the program. Errs towards yes.
  [[nodiscard]] bool may_use(const std::string& name) const;
  /// Whether some identifier contains `part`.
  [[nodiscard]] bool mentions(std::string_view part) const;
  /// The operands of the `reqd_work_group_size` of kernel `entry`, if it has one. Macros that are
  /// defined once and are not among `keep` are replaced by their bodies.
  [[nodiscard]] std::optional<std::vector<std::string>> required_group(
      const std::string& entry, const std::vector<std::string>& keep) const;

  /// Constraints such as `lx <= (64)`, for each fixed `__local` array of kernel `entry` that all
  /// items index by their local id. No check of buffers would see a larger group overrun it.
  [[nodiscard]] std::vector<std::string> local_array_bounds(
      const std::string& entry, const std::vector<std::string>& keep) const;

  /// Whether the source uses `name` without giving it a meaning, or gives it only a default under
  /// `#ifndef`, so that it expects a `-D`.
  [[nodiscard]] bool expects_macro(const std::string& name) const;

  /// The text of `tokens`, with up to `fuel` macros replaced as for `required_group`.
  [[nodiscard]] std::string expand(std::span<const Token> tokens,
                                   const std::vector<std::string>& keep, int& fuel) const;
  [[nodiscard]] const std::vector<Token>& tokens() const { return tokens_; }

 private:
  std::vector<Token> tokens_;
  std::set<std::string> identifiers_;
  bool pastes_ = false;
};

}  // namespace ndtune
