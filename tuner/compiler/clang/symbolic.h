#pragma once

// Whole numbers and pointers as polynomials, with what is known of those that are none.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tuner/compiler/protocol/facts.h"

namespace ndtune::compiler {

/// What an expression gives.
struct Value {
  Polynomial number;                       ///< for a pointer, its offset in bytes
  unsigned local_ids = 0;                  ///< as in Subscript
  std::set<std::string> bases = {};        ///< the buffers and arrays that a pointer may point into
  std::vector<Subscript> subscripts = {};  ///< that lead from the base to it

  bool operator==(const Value&) const = default;
};

/// Makes the symbols of one kernel, and remembers their bounds.
class Symbols {
 public:
  /// A number of which nothing is known, perhaps loaded from `buffer`.
  Value unknown(unsigned local_ids = 0, const std::string& buffer = "");
  /// A value that is one of the two.
  Value either(const Value& a, const Value& b);
  /// A variable's value in any iteration of a loop. `direction` is positive if it only grows, and
  /// negative if it only shrinks.
  Value in_loop(const Value& start, int direction);

  /// A counter that goes up by one ends at most one beyond what keeps its loop `running`.
  void bound_counter(const std::string& counter, const std::vector<Polynomial>& running);

  /// Applies a C operator, or one of `min` and `max`, to whole numbers.
  Value apply(std::string_view operation, const Value& a, const Value& b);

  /// `conditions`, and then the bounds of the symbols that they and `index` rest on.
  [[nodiscard]] std::vector<Polynomial> explain(const Polynomial& index,
                                                std::vector<Polynomial> conditions) const;

 private:
  Value exact(Polynomial number, unsigned local_ids);
  /// An unknown that is no greater than any of `limits`.
  Value at_most(const std::vector<Polynomial>& limits, unsigned local_ids);
  Value quotient(const Value& a, const Polynomial& divisor, unsigned local_ids);

  std::size_t count_ = 0;
  std::map<std::string, std::vector<Polynomial>> bounds_;  ///< each is at least 0
};

}  // namespace ndtune::compiler
