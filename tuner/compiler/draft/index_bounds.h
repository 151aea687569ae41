#pragma once

// How far a kernel's indices can reach. Every variable is taken to be at least 1, and every id and
// counter at least 0.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tuner/base/text.h"
#include "tuner/compiler/protocol/facts.h"

namespace ndtune::compiler {

using Substitution = std::map<std::string, Polynomial>;

Polynomial substitute(const Polynomial& polynomial, const Substitution& values);

/// Whether a symbol is a scalar parameter or a macro, and not one that analysis made.
inline bool is_named(const std::string& symbol) { return is_identifier(symbol); }
/// The buffer that a symbol's value was loaded from, or empty.
std::string loaded_from(const std::string& symbol);

/// Its value with each symbol set to `value`.
double sample(const Polynomial& polynomial, double value);

/// A bound on the access's index that has only named symbols. `largest` bounds the ids, and the
/// elements of each buffer that it names.
std::optional<Polynomial> largest_index(const Access& access, const Substitution& largest);

/// Counts that together are no less than any of `counts`, and have no negative terms.
std::vector<Polynomial> greatest_of(const std::vector<Polynomial>& counts);

}  // namespace ndtune::compiler
