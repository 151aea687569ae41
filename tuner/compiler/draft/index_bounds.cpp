#include "tuner/compiler/draft/index_bounds.h"

#include <algorithm>
#include <cmath>

namespace ndtune::compiler {
namespace {

/// A typical value of a size, at which bounds are compared.
constexpr double kTypicalSize = 1000;
constexpr int kMostEliminations = 32;
constexpr std::size_t kMostTerms = 64;

/// A symbol's bounds rest only on those of lower rank: names, then ids, then in order of
/// evaluation.
std::int64_t rank(const std::string& symbol) {
  if (is_named(symbol)) return -1;
  if (symbol.starts_with('@')) return 0;
  return parse_integer(symbol.substr(1, symbol.find(':') - 1)).value_or(0);
}

bool rests_on_earlier(const Polynomial& bound, const std::string& symbol) {
  return std::ranges::all_of(bound.symbols(),
                             [&](const std::string& other) { return rank(other) < rank(symbol); });
}

Polynomial without_negative_terms(Polynomial polynomial) {
  std::erase_if(polynomial.terms, [](const auto& term) { return term.second < 0; });
  return polynomial;
}

bool is_at_least(const Polynomial& a, const Polynomial& b) {
  Polynomial excess = a - b;
  for (const std::string& name : excess.symbols()) {
    if (is_named(name)) excess = excess.with(name, Polynomial::symbol(name + "'") + 1);
  }
  return without_negative_terms(excess) == excess;
}

/// The least upper bound of `index` without `symbol` that one condition gives.
std::optional<Polynomial> eliminate(const Polynomial& index, const std::string& symbol,
                                    const std::vector<Polynomial>& conditions) {
  // Of a factor that could have either sign, only the positive part counts.
  Polynomial factor = index.factor_of(symbol);
  if (!is_at_least(factor, 0)) factor = without_negative_terms(factor);
  const Polynomial rest = index.with(symbol, 0);
  const bool rising = factor != 0;
  std::optional<Polynomial> best = rising ? std::nullopt : std::optional(rest);
  for (const Polynomial& condition : conditions) {
    // The condition says that `step * symbol` is at most `limit`.
    const Polynomial step = condition.factor_of(symbol) * -1;
    const Polynomial limit = condition.with(symbol, 0);
    if (!rests_on_earlier(limit, symbol) || !rests_on_earlier(step, symbol) ||
        (rising ? sample(step, kTypicalSize) <= 0 : step != -1))
      continue;
    const auto times = step == factor ? 1 : factor.divided_by(step.constant().value_or(0));
    const Polynomial bound = !rising ? index.with(symbol, limit * -1)
                             : times && !factor.has(symbol)
                                 ? rest + *times * limit
                                 : rest + factor.with(symbol, limit) * limit;
    if (!best || sample(bound, kTypicalSize) < sample(*best, kTypicalSize)) best = bound;
  }
  return best;
}

std::optional<Polynomial> bound_by_elimination(const Access& access, const Substitution& largest) {
  Polynomial index = access.index;
  for (int step = 0; step < kMostEliminations && index.terms.size() <= kMostTerms; ++step) {
    const std::set<std::string> symbols = index.symbols();
    const auto latest = std::ranges::max_element(symbols, {}, rank);
    if (latest == symbols.end() || is_named(*latest)) return index;
    std::vector<Polynomial> conditions = access.conditions;
    const auto given = largest.find(latest->starts_with('@') ? *latest : loaded_from(*latest));
    if (given != largest.end()) conditions.push_back(given->second - Polynomial::symbol(*latest));
    auto bound = eliminate(index, *latest, conditions);
    if (!bound) break;
    index = std::move(*bound);
  }
  return std::nullopt;
}

}  // namespace

Polynomial substitute(const Polynomial& polynomial, const Substitution& values) {
  // All at once, since a value may have the name of another symbol.
  Polynomial sum;
  for (const auto& [factors, coefficient] : polynomial.terms) {
    Polynomial term = coefficient;
    for (const std::string& name : factors)
      term = term * (values.contains(name) ? values.at(name) : Polynomial::symbol(name));
    sum = std::move(sum) + term;
  }
  return sum;
}

std::string loaded_from(const std::string& symbol) {
  const std::size_t colon = symbol.find(':');
  return colon == std::string::npos ? "" : symbol.substr(colon + 1);
}

double sample(const Polynomial& polynomial, double value) {
  double sum = 0;
  for (const auto& [factors, coefficient] : polynomial.terms)
    sum += static_cast<double>(coefficient) * std::pow(value, static_cast<double>(factors.size()));
  return sum;
}

std::optional<Polynomial> largest_index(const Access& access, const Substitution& largest) {
  // A check of the index itself says it at once.
  std::optional<Polynomial> best = bound_by_elimination(access, largest);
  for (const Polynomial& condition : access.conditions) {
    const Polynomial bound = access.index + condition;
    if (std::ranges::all_of(bound.symbols(), is_named) &&
        (!best || sample(bound, kTypicalSize) < sample(*best, kTypicalSize)))
      best = bound;
  }
  return best;
}

std::vector<Polynomial> greatest_of(const std::vector<Polynomial>& counts) {
  std::vector<Polynomial> kept;
  for (const Polynomial& exact : std::set(counts.begin(), counts.end())) {
    const Polynomial count = without_negative_terms(exact);
    if (count == 0 || std::ranges::any_of(
                          kept, [&](const Polynomial& other) { return is_at_least(other, count); }))
      continue;
    std::erase_if(kept, [&](const Polynomial& other) { return is_at_least(count, other); });
    kept.push_back(count);
  }
  return kept;
}

}  // namespace ndtune::compiler
