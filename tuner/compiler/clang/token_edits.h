#pragma once

#include <map>
#include <optional>
#include <string>

#include "tuner/compiler/clang/unit.h"

namespace ndtune::compiler {

struct TokenEdit {
  std::string text;  ///< in place of the token
  /// It names the program's own variables, which a macro's parameters could capture.
  bool needs_expansion = false;

  bool operator==(const TokenEdit&) const = default;
};

/// By the token's number after preprocessing.
using TokenEdits = std::map<std::size_t, TokenEdit>;

struct EditedSource {
  std::string text;
  std::optional<std::size_t> obstacle;  ///< a token that cannot be edited; then there is no text
};

/// Edits the source as it is written, so that the device's own preprocessor still reads it. A token
/// from a macro is edited in the macro if every use of it wants the same. Otherwise that one use
/// of the macro is expanded. Lines keep their numbers unless an edit adds some.
EditedSource apply_edits(const Unit& unit, const TokenEdits& edits);

}  // namespace ndtune::compiler
