#include "tuner/compiler/clang/symbolic.h"

#include <fmt/format.h>

namespace ndtune::compiler {
namespace {

// Beyond these, a polynomial is no index that a person wrote, and multiplying it takes long.
constexpr std::size_t kMostTerms = 32;
constexpr std::size_t kHighestDegree = 6;
constexpr std::size_t kMostConditions = 48;
constexpr std::int64_t kWidestShift = 62;

Polynomial id(Id kind, std::size_t dimension) {
  return Polynomial::symbol(id_symbol(kind, dimension));
}

}  // namespace

Value Symbols::unknown(unsigned local_ids, const std::string& buffer) {
  return {Polynomial::symbol(
              fmt::format("{}{}{}{}", kUnknownMark, ++count_, buffer.empty() ? "" : ":", buffer)),
          local_ids};
}

Value Symbols::either(const Value& a, const Value& b) {
  if (a == b) return a;
  Value merged = a.number == b.number ? Value{a.number} : unknown(a.local_ids | b.local_ids);
  merged.bases = a.bases;
  merged.bases.insert(b.bases.begin(), b.bases.end());
  return merged;
}

Value Symbols::in_loop(const Value& start, int direction) {
  const std::string name = fmt::format("{}{}", kCounterMark, ++count_);
  const Polynomial counter = Polynomial::symbol(name);
  if (direction != 0) bounds_[name] = {(counter - start.number) * direction};
  return {.number = counter, .bases = start.bases};
}

void Symbols::bound_counter(const std::string& counter, const std::vector<Polynomial>& running) {
  for (const Polynomial& condition : running) {
    if (condition.factor_of(counter) == -1) bounds_[counter].push_back(condition + 1);
  }
}

Value Symbols::exact(Polynomial number, unsigned local_ids) {
  if (number.terms.size() > kMostTerms || number.degree() > kHighestDegree)
    return unknown(local_ids);
  for (std::size_t d = 0; d < 3; ++d) number = with_global_id(number, d, id(Id::local_size, d));
  return {std::move(number), local_ids};
}

Value Symbols::at_most(const std::vector<Polynomial>& limits, unsigned local_ids) {
  Value made = unknown(local_ids);
  for (const Polynomial& limit : limits)
    bounds_[made.number.sole_symbol()].push_back(limit - made.number);
  return made;
}

Value Symbols::quotient(const Value& a, const Polynomial& divisor, unsigned local_ids) {
  const std::int64_t by = divisor.constant().value_or(0);
  if (const auto whole = a.number.constant(); whole && by > 0) return {*whole / by};
  if (auto divided = a.number.divided_by(by)) return {std::move(*divided), local_ids};
  Value made = unknown(local_ids);
  bounds_[made.number.sole_symbol()] = {a.number - made.number * divisor};
  return made;
}

Value Symbols::apply(std::string_view operation, const Value& a, const Value& b) {
  const unsigned ids = a.local_ids | b.local_ids;
  const std::int64_t right = b.number.constant().value_or(-1);
  const bool shifts = right >= 0 && right <= kWidestShift;
  if (operation == "+") return exact(a.number + b.number, ids);
  if (operation == "-") return exact(a.number - b.number, ids);
  if (operation == "*") return exact(a.number * b.number, ids);
  if (operation == "<<" && shifts) return exact(a.number * (std::int64_t{1} << right), ids);
  if (operation == ">>" && shifts) return quotient(a, std::int64_t{1} << right, ids);
  if (operation == "/") return quotient(a, b.number, ids);
  if (operation == "%") return at_most({b.number - 1}, ids);
  if (operation == "&")
    return at_most({right < 0 && b.number.constant() ? a.number : b.number}, ids);
  if (operation == "min") return at_most({b.number, a.number}, ids);
  // The usual `max` keeps an index from going below 0.
  if (operation == "max" && right == 0) return at_most({a.number}, ids);
  if (operation == "max" && a.number.constant() == 0) return at_most({b.number}, ids);
  return unknown(ids);
}

std::vector<Polynomial> Symbols::explain(const Polynomial& index,
                                         std::vector<Polynomial> conditions) const {
  if (conditions.size() > kMostConditions / 2) conditions.resize(kMostConditions / 2);
  std::set<std::string> seen;
  for (std::size_t i = 0; i <= conditions.size() && conditions.size() < kMostConditions; ++i) {
    for (const std::string& name : (i == 0 ? index : conditions[i - 1]).symbols()) {
      const auto known = bounds_.find(name);
      if (known != bounds_.end() && seen.insert(name).second)
        conditions.insert(conditions.end(), known->second.begin(), known->second.end());
    }
  }
  return conditions;
}

}  // namespace ndtune::compiler
