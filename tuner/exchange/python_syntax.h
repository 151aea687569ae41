#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ndtune {

/// One Python expression, as a tree.
struct PythonNode {
  enum class Kind : std::uint8_t {
    number,         ///< `text` is the literal
    name,           ///< `text` is the name
    operation,      ///< `text` is the operator: of one operand or two, or `if` of three, or `[`
    comparison,     ///< operands, with a name between each two that holds the operator
    call,           ///< `text` is the function
    list,           ///< also a tuple or a set
    comprehension,  ///< the element, then its clauses
    for_clause,     ///< `text` is the variable, and the operand its values
    if_clause,
  };

  Kind kind = Kind::number;
  std::string text;
  std::vector<PythonNode> operands = {};
  int height = 1;
};

/// Parses the arithmetic, logic and lists of Python. Throws InputError, naming anything else.
PythonNode parse_python(std::string_view text);

}  // namespace ndtune
