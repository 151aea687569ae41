#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace ndtune::compiler {

/// A sum of products of named whole numbers, such as an index. Arithmetic wraps around.
struct Polynomial {
  /// Sorted, and empty for the constant term.
  using Factors = std::vector<std::string>;

  Polynomial() = default;
  Polynomial(std::int64_t constant);  // NOLINT(google-explicit-constructor)
  static Polynomial symbol(const std::string& name);

  [[nodiscard]] std::optional<std::int64_t> constant() const;
  [[nodiscard]] std::int64_t constant_term() const;
  /// The name, if it is one symbol and nothing else. Otherwise empty.
  [[nodiscard]] std::string sole_symbol() const;
  [[nodiscard]] std::set<std::string> symbols() const;
  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] std::size_t degree() const;
  /// What multiplies `name`: the terms that have it, each with it taken out once.
  [[nodiscard]] Polynomial factor_of(const std::string& name) const;
  [[nodiscard]] Polynomial with(const std::string& name, const Polynomial& value) const;
  /// Nothing unless it divides every coefficient.
  [[nodiscard]] std::optional<Polynomial> divided_by(std::int64_t divisor) const;
  /// As a manifest's expression, with the highest terms first.
  [[nodiscard]] std::string text() const;

  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b * -1; }
  auto operator<=>(const Polynomial&) const = default;
  auto fields() { return std::tie(terms); }

  std::map<Factors, std::int64_t> terms;  ///< no coefficient is 0
};

}  // namespace ndtune::compiler
