#pragma once

// A parsed source, and the passes over it. Clang's types are only named here.

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tuner/compiler/protocol/facts.h"

namespace clang {
class ASTContext;
class FunctionDecl;
class SourceLocation;
}  // namespace clang

namespace ndtune::compiler {

/// A token after preprocessing.
struct Token {
  static constexpr std::uint32_t kNowhere = UINT32_MAX;

  std::uint32_t location = 0;  ///< Clang's, which no other token has
  std::string_view text;       ///< a param's name in place of its value; empty for a pragma
  /// Where it is written in the source, which may be in a macro's definition. Pasted tokens and
  /// those of options or Clang's headers are nowhere.
  std::uint32_t offset = kNowhere;
  std::uint32_t length = 0;
  /// The outermost use of a macro that it came from, or the token itself.
  std::uint32_t use_begin = 0;
  std::uint32_t use_end = 0;
  bool is_param = false;
  bool is_builtin = false;  ///< it comes from one of OpenCL's own macros

  [[nodiscard]] bool is_from_macro() const { return offset != use_begin; }
};

/// A source that Clang has parsed without error.
struct Unit {
  const std::string& source;
  const clang::ASTContext& context;
  const std::vector<Token>& tokens;
  std::vector<const clang::FunctionDecl*> functions;             ///< definitions and prototypes
  std::unordered_map<std::uint32_t, std::size_t> token_numbers;  ///< by location
  std::optional<Place> redefinition;   ///< of a work-item function, as a macro
  std::optional<Place> unasked_macro;  ///< with which the device may compile another branch

  [[nodiscard]] std::optional<std::size_t> token_at(clang::SourceLocation location) const;
  /// The tokens from `first` to `last`, with `separator` between them.
  [[nodiscard]] std::string text(std::size_t first, std::size_t last,
                                 std::string_view separator) const;
  [[nodiscard]] Place place(clang::SourceLocation location) const;
};

/// Parameters, the required group, local arrays, hazards and built-in calls.
KernelFacts read_declarations(const Unit& unit, const clang::FunctionDecl& kernel);
/// Adds the accesses and comparisons, and says which parameters are read and written.
void read_accesses(const Unit& unit, const clang::FunctionDecl& kernel, KernelFacts& facts);
/// Adds the coarsened source, or the reason why there is none.
void coarsen(const Unit& unit, const clang::FunctionDecl& kernel, KernelFacts& facts);

}  // namespace ndtune::compiler
