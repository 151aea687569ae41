#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tuner/base/element_type.h"
#include "tuner/base/visit.h"
#include "tuner/model/expression.h"

namespace ndtune {

/// A number in a manifest: an expression, a real, or a `ulong` too large for an expression.
using Number = std::variant<Expression, double, std::uint64_t>;

struct Fill {
  enum class Kind : std::uint8_t { random, zeros, iota, range, file };
  Kind kind = Kind::random;
  std::array<Number, 2> range;
  std::string file;
  bool repeat = false;  ///< a file that is too short starts again

  /// Whether its values are random ones, so that others would do as well.
  [[nodiscard]] bool is_drawn() const { return kind == Kind::random || kind == Kind::range; }
};

struct Tolerance {
  std::optional<double> rel;  ///< empty: the type's default
  std::optional<double> abs;
  bool equal_nan = false;
};

/// How a buffer is compared with the reference's.
enum class Check : std::uint8_t { elements, sum, none, max, min, unordered };

/// What every kind of argument has.
struct NamedArg {
  std::string name;
  ElementType type;
};

struct ScalarArg : NamedArg {
  std::vector<Number> value;  ///< one for each component
};

struct BufferArg : NamedArg {
  Expression count;
  Fill fill = {};
  Check check = Check::elements;
  std::string expect = {};  ///< the file that holds the right output, if there is one
  Tolerance tolerance = {};
};

/// A `__local` buffer.
struct LocalArg : NamedArg {
  Expression count;
};

using Arg = std::variant<ScalarArg, BufferArg, LocalArg>;

inline const NamedArg& named(const Arg& arg) {
  return *match(arg, [](const NamedArg& common) { return &common; });
}
inline const std::string& name_of(const Arg& arg) { return named(arg).name; }

/// The arguments of one kind, in order.
template <typename Kind>
std::vector<const Kind*> args_of(const std::vector<Arg>& args) {
  std::vector<const Kind*> found;
  for (const Arg& arg : args) {
    if (const auto* wanted = std::get_if<Kind>(&arg)) found.push_back(wanted);
  }
  return found;
}

/// The variables that its value or count uses.
inline VariableSet variables_in(const Arg& arg) {
  return match(
      arg,
      [](const ScalarArg& scalar) {
        VariableSet used = 0;
        for (const Number& number : scalar.value) {
          if (const auto* expression = std::get_if<Expression>(&number)) used |= expression->uses();
        }
        return used;
      },
      [](const BufferArg& buffer) { return buffer.count.uses(); },
      [](const LocalArg& local) { return local.count.uses(); });
}

}  // namespace ndtune
