#include "tuner/compiler/protocol/polynomial.h"

#include <fmt/format.h>

#include <algorithm>

namespace ndtune::compiler {
namespace {

void add_term(Polynomial& sum, const Polynomial::Factors& factors, std::int64_t coefficient) {
  std::int64_t& total = sum.terms[factors];
  std::ignore = __builtin_add_overflow(total, coefficient, &total);
  if (total == 0) sum.terms.erase(factors);
}

}  // namespace

Polynomial::Polynomial(std::int64_t constant) { add_term(*this, {}, constant); }

Polynomial Polynomial::symbol(const std::string& name) {
  Polynomial made;
  made.terms[{name}] = 1;
  return made;
}

std::optional<std::int64_t> Polynomial::constant() const {
  if (terms.empty()) return 0;
  return degree() == 0 ? std::optional(terms.begin()->second) : std::nullopt;
}

std::int64_t Polynomial::constant_term() const {
  const auto found = terms.find({});
  return found == terms.end() ? 0 : found->second;
}

std::string Polynomial::sole_symbol() const {
  const bool sole = terms.size() == 1 && degree() == 1 && terms.begin()->second == 1;
  return sole ? terms.begin()->first.front() : "";
}

std::set<std::string> Polynomial::symbols() const {
  std::set<std::string> names;
  for (const auto& [factors, coefficient] : terms) names.insert(factors.begin(), factors.end());
  return names;
}

bool Polynomial::has(const std::string& name) const {
  return std::ranges::any_of(
      terms, [&](const auto& term) { return std::ranges::binary_search(term.first, name); });
}

std::size_t Polynomial::degree() const {
  std::size_t highest = 0;
  for (const auto& [factors, coefficient] : terms) highest = std::max(highest, factors.size());
  return highest;
}

Polynomial Polynomial::factor_of(const std::string& name) const {
  Polynomial factor;
  for (const auto& [factors, coefficient] : terms) {
    Factors others = factors;
    const auto found = std::ranges::find(others, name);
    if (found == others.end()) continue;
    others.erase(found);
    add_term(factor, others, coefficient);
  }
  return factor;
}

Polynomial Polynomial::with(const std::string& name, const Polynomial& value) const {
  if (!has(name)) return *this;
  const Polynomial factor = factor_of(name);
  return *this - factor * symbol(name) + factor.with(name, value) * value;
}

std::optional<Polynomial> Polynomial::divided_by(std::int64_t divisor) const {
  if (divisor <= 0) return std::nullopt;
  Polynomial quotient = *this;
  for (auto& [factors, coefficient] : quotient.terms) {
    if (coefficient % divisor != 0) return std::nullopt;
    coefficient /= divisor;
  }
  return quotient;
}

std::string Polynomial::text() const {
  std::vector<std::pair<Factors, std::int64_t>> ordered(terms.begin(), terms.end());
  std::ranges::stable_sort(ordered, std::greater{},
                           [](const auto& term) { return term.first.size(); });
  std::string sum;
  for (auto& [factors, coefficient] : ordered) {
    const std::string magnitude = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (factors.empty() || magnitude != "1") factors.insert(factors.begin(), magnitude);
    if (!sum.empty()) sum += coefficient < 0 ? " - " : " + ";
    if (sum.empty() && coefficient < 0) sum += '-';
    sum += fmt::format("{}", fmt::join(factors, " * "));
  }
  return sum.empty() ? "0" : sum;
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [factors, coefficient] : b.terms) add_term(a, factors, coefficient);
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, x] : a.terms) {
    for (const auto& [right, y] : b.terms) {
      Polynomial::Factors factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      std::int64_t coefficient = 0;
      std::ignore = __builtin_mul_overflow(x, y, &coefficient);
      add_term(product, factors, coefficient);
    }
  }
  return product;
}

}  // namespace ndtune::compiler
