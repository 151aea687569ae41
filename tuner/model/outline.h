#pragma once

#include <string>
#include <vector>

#include "tuner/model/tokens.h"

namespace ndtune {

/// The top level of a source, as far as its text tells without a compiler. Every branch of an `#if`
/// counts. All numbers are indices of tokens.
struct Outline {
  struct Macro {
    std::size_t name = 0;  ///< its parameters and body follow
    std::size_t end = 0;
    bool takes_arguments = false;
  };
  /// A definition or a prototype.
  struct Function {
    std::size_t name = 0;   ///< the opening parenthesis follows
    std::size_t close = 0;  ///< of the parameters
    std::size_t body = 0;   ///< the opening brace, or the semicolon
    std::size_t end = 0;    ///< the closing brace, or the semicolon
    bool is_kernel = false;

    [[nodiscard]] bool is_definition() const { return body != end; }
  };

  explicit Outline(const std::vector<Token>& tokens);

  std::vector<Macro> macros;
  std::vector<Function> functions;
  /// What is in no directive, attribute or function: types, constants, and the uses of macros that
  /// may define anything.
  std::vector<std::size_t> loose;
  /// Whether brackets pair up within each macro and each branch of an `#if`. If not, the rest of
  /// the outline cannot be relied on.
  bool balanced = true;
};

}  // namespace ndtune
