#pragma once

// The Python in T1 files, translated to our expressions and never run. docs/exchange.md lists what
// is understood. Each function throws InputError, naming anything else.

#include <map>
#include <vector>

#include "tuner/exchange/fraction.h"

namespace ndtune {

/// A number or a list. A tuning parameter is both: `max(p)` is the largest of its values.
struct PythonValue {
  std::optional<Fraction> number = {};
  std::optional<std::vector<PythonValue>> items = {};

  static PythonValue of(std::int64_t value) { return {Fraction{Term::of(value)}}; }
  static PythonValue list(const std::vector<std::int64_t>& values);
  /// Our variable `name`, which takes these values.
  static PythonValue variable(const std::string& name, const std::vector<std::int64_t>& values);
};

using PythonScope = std::map<std::string, PythonValue>;

/// The whole numbers that a list such as `[2**i for i in range(5)]` holds.
std::vector<std::int64_t> python_values(std::string_view text, const PythonScope& scope = {});
/// 1 where the expression is true, and 0 where it is false.
Term python_condition(std::string_view text, const PythonScope& scope);
/// `int(text)`.
Term python_integer(std::string_view text, const PythonScope& scope);
Fraction python_number(std::string_view text, const PythonScope& scope);

}  // namespace ndtune
