#pragma once

// What the compiler says is true of a source. `fields` lists a struct's members for messages.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "tuner/compiler/protocol/polynomial.h"

namespace ndtune::compiler {

/// What a source's tokens show, in every branch of every `#if`.
struct TextFacts {
  std::set<std::string> identifiers;
  bool pastes = false;               ///< it uses `##`, which can make other identifiers
  std::set<std::string> tested;      ///< by a conditional directive, or by a macro in one
  std::set<std::string> defined;     ///< macros that it defines, whatever they were before
  std::set<std::string> in_pragmas;  ///< the words of its pragmas
  std::set<std::string> in_if;       ///< those of `tested` whose value an `#if` reads
  std::set<std::string> in_ifdef;    ///< those that one asks to be defined or not
  /// The bodies of the macros that it defines only where they are not defined yet.
  std::map<std::string, std::string> defaults;

  /// Whether defining `name` could change the program. Errs towards yes.
  [[nodiscard]] bool may_use(const std::string& name) const;
  /// Whether any branch has a word that could tie a kernel to its group.
  [[nodiscard]] bool mentions_groups() const;
  /// Whether some identifier contains `part`.
  [[nodiscard]] bool mentions(std::string_view part) const;

  auto fields() {
    return std::tie(identifiers, pastes, tested, defined, in_pragmas, in_if, in_ifdef, defaults);
  }
};

/// Whether a macro's name is one that a device's compiler might define.
bool is_reserved(std::string_view name);

struct Place {
  std::string function;  ///< empty outside any
  std::string file;      ///< empty for the main one
  unsigned line = 0;

  /// Such as "in blur at line 7".
  [[nodiscard]] std::string text() const;
  auto fields() { return std::tie(function, file, line); }
};

/// Something that keeps a kernel's items from being regrouped, reordered or merged.
struct Hazard {
  enum class Kind : std::uint8_t {
    group,   ///< the result can depend on the work-group
    opaque,  ///< code that analysis cannot see into, so it may do anything
    order,   ///< the result can depend on the order of items
    state,   ///< the program has a variable of its own
  };

  Kind kind = Kind::group;
  std::string cause;  ///< in OpenCL's own words, such as "barrier"
  Place place;

  /// A sentence that quotes no more of the source than the function's name.
  [[nodiscard]] std::string text() const;
  auto fields() { return std::tie(kind, cause, place); }
};

/// A scalar or vector in a struct, or an array of them.
struct Member {
  std::string name;  ///< such as `box.corner`
  std::string element;
  std::int64_t offset = 0;
  std::int64_t count = 1;

  auto fields() { return std::tie(name, element, offset, count); }
};

struct Parameter {
  enum class Kind : std::uint8_t { value, buffer, local, image, sampler, other };

  std::string name;
  Kind kind = Kind::value;
  std::string type_name;  ///< as the source names it
  /// The scalar or vector type of the value, or of what it points to. Empty for any other type.
  std::string element;
  std::int64_t bytes = 0;       ///< of that value or pointee; 0 for `void`
  std::vector<Member> members;  ///< if that is a struct
  bool read = false;            ///< these two err towards yes
  bool written = false;

  auto fields() { return std::tie(name, kind, type_name, element, bytes, members, read, written); }
};

/// A whole number that the compiler works out.
struct Constant {
  std::int64_t value = 0;
  std::string text;  ///< its expression after preprocessing, with the params by name

  auto fields() { return std::tie(value, text); }
};

/// A `__local` array that the kernel declares.
struct LocalArray {
  std::string name;
  std::vector<Constant> lengths;
  std::int64_t bytes = 0;

  auto fields() { return std::tie(name, lengths, bytes); }
};

// Polynomials name a scalar parameter or a param by its own name. Their other symbols are these.

enum class Id : char {
  global = 'g',
  local = 'l',
  group = 'w',
  global_size = 'G',
  local_size = 'L',
  groups = 'W'
};
/// A work-item function's result.
inline std::string id_symbol(Id id, std::size_t dimension) {
  return {'@', static_cast<char>(id), "012"[dimension]};
}
/// Writes `group * length + local` as the global id, if the index has the group's id in no other
/// way.
Polynomial with_global_id(const Polynomial& index, std::size_t dimension, const Polynomial& length);

/// These begin the symbols of a loop's counter and of any other value that is no polynomial. A
/// number follows, which grows in the order of evaluation. A loaded value then has `:` and the name
/// of its buffer.
inline constexpr char kCounterMark = '#';
inline constexpr char kUnknownMark = '?';

struct Subscript {
  Polynomial index;
  unsigned local_ids = 0;  ///< a bit for each dimension whose local id it is computed from

  auto operator<=>(const Subscript&) const = default;
  auto fields() { return std::tie(index, local_ids); }
};

/// A read or write of a buffer or a `__local` array, in the kernel or a helper.
struct Access {
  enum class Kind : std::uint8_t { read, write, add, atomic, atomic_add };

  std::string base;
  Kind kind = Kind::read;
  Polynomial index;                    ///< of the last element that it touches
  std::vector<Polynomial> conditions;  ///< each is at least 0 when it happens
  std::vector<Subscript> subscripts;   ///< one for each dimension, where an array is named
  bool always = false;                 ///< every item makes it

  auto operator<=>(const Access&) const = default;
  auto fields() { return std::tie(base, kind, index, conditions, subscripts, always); }
};

struct KernelFacts {
  std::string name;
  Place place;
  std::vector<Parameter> parameters;
  std::vector<Constant> required_group;  ///< empty, or three lengths
  std::vector<LocalArray> local_arrays;
  std::vector<Hazard> hazards;  ///< the first of each kind, the weightiest first
  std::set<std::string> calls;  ///< the helpers and built-in functions that it can reach
  std::size_t dimensions = 1;   ///< up to the highest that it asks an id for

  // These guide guesses. They hold for usual code, but are no proof.
  std::set<Access> accesses;
  std::set<Polynomial> comparisons;  ///< each is at least 0 on one side of some branch

  std::string coarsened;  ///< the source, with this kernel's items merged; see coarsening.cl
  std::string refusal;    ///< why there is none, with a function and a line

  [[nodiscard]] bool is_buffer(const std::string& base) const;
  [[nodiscard]] bool depends_on_group() const {
    return !hazards.empty() && hazards.front().kind <= Hazard::Kind::opaque;
  }
  auto fields() {
    return std::tie(name, place, parameters, required_group, local_arrays, hazards, calls,
                    dimensions, accesses, comparisons, coarsened, refusal);
  }
};

/// The outcome of compiling a source with one set of macros.
struct Analysis {
  std::string error;  ///< Clang's first; if there is one, there are no kernels
  Place error_place;
  std::set<std::string> undeclared_values;
  std::set<std::string> undeclared_types;
  std::set<std::string> undefined_in_if;  ///< which an `#if` took as 0

  std::vector<std::string> kernel_names;
  std::vector<KernelFacts> kernels;  ///< those that were asked for and found

  /// Null if it is not there.
  [[nodiscard]] const KernelFacts* find(const std::string& entry) const;
  /// Why Clang cannot read it. Without `quoting`, the source's own names are left out.
  [[nodiscard]] std::string explain_error(bool quoting) const;
  auto fields() {
    return std::tie(error, error_place, undeclared_values, undeclared_types, kernel_names, kernels,
                    undefined_in_if);
  }
};

}  // namespace ndtune::compiler
