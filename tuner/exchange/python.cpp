#include "tuner/exchange/python.h"

#include <algorithm>
#include <functional>

#include "tuner/base/error.h"
#include "tuner/base/text.h"
#include "tuner/exchange/python_syntax.h"

namespace ndtune {
namespace {

using Kind = PythonNode::Kind;
using Values = std::vector<PythonValue>;

constexpr std::size_t kMostSteps = 200'000;

Fraction whole(std::int64_t value) { return {Term::of(value)}; }

Fraction number_of(const PythonValue& value) {
  if (!value.number) fail("a list stands where a number is needed");
  return *value.number;
}

std::int64_t constant_of(const PythonValue& value) {
  const Fraction number = number_of(value);
  if (!number.top.constant || !number.bottom.constant)
    fail("a constant is needed where the value varies, overflows or divides by zero");
  if (!number.is_whole()) fail("{}/{} is not a whole number", number.top.text, number.bottom.text);
  return *number.top.constant;
}

Values items_of(PythonValue value) {
  if (!value.items) fail("a number stands where a list is needed");
  return std::move(*value.items);
}

/// One comparison for each item would make `x in range(1024)` too long, so equal steps get three.
Term contains(const Values& items, const Fraction& wanted) {
  std::vector<std::int64_t> values;
  for (const PythonValue& item : items) {
    const Fraction number = number_of(item);
    if (number.is_whole() && number.top.constant && std::abs(*number.top.constant) < INT64_MAX / 2)
      values.push_back(*number.top.constant);
  }
  std::ranges::sort(values);
  const auto is_uneven = [&](std::int64_t a, std::int64_t b) {
    return a == b || b - a != values[1] - values[0];
  };
  if (values.size() == items.size() && values.size() > 3 &&
      std::ranges::adjacent_find(values, is_uneven) == values.end()) {
    const Fraction step = whole(values[1] - values[0]);
    const Fraction phase = calculate(whole(values[0]), "%", step);
    return combine(combine(calculate(wanted, ">=", whole(values.front())).top, "&&",
                           calculate(wanted, "<=", whole(values.back())).top),
                   "&&", calculate(calculate(wanted, "%", step), "==", phase).top);
  }
  Term found = Term::of(0);
  for (const PythonValue& item : items)
    found = combine(found, "||", calculate(wanted, "==", number_of(item)).top);
  return found;
}

class Translator {
 public:
  explicit Translator(const PythonScope& scope) : scope_(scope) {}

  PythonValue value(const PythonNode& node) {
    PythonValue result = unmetered(node);
    spend(1 + (result.items ? result.items->size() : 0));
    return result;
  }

  Term condition(const PythonNode& node) {
    if (node.kind != Kind::operation || (node.text != "and" && node.text != "or"))
      return truth(number(node));
    const Term left = condition(node.operands[0]);
    return combine(left, node.text == "and" ? "&&" : "||", condition(node.operands[1]));
  }

 private:
  void spend(std::size_t steps) {
    steps_ += steps;
    if (steps_ > kMostSteps) fail("it takes over {} steps to work out", kMostSteps);
  }

  Fraction number(const PythonNode& node) { return number_of(value(node)); }

  PythonValue unmetered(const PythonNode& node) {
    if (node.kind == Kind::number) return {read_literal(node.text)};
    if (node.kind == Kind::name) return named(node.text);
    if (node.kind == Kind::operation) return operation(node);
    if (node.kind == Kind::comparison) return {Fraction{comparison(node.operands)}};
    if (node.kind == Kind::call) return call(node);
    Values items;
    if (node.kind == Kind::comprehension) {
      comprehend(node.operands, 1, items);
    } else {
      for (const PythonNode& item : node.operands) items.push_back(element(item));
    }
    return {.items = std::move(items)};
  }

  /// Lists hold only numbers, each paid for by its length, which bounds their memory.
  PythonValue element(const PythonNode& node) {
    const Fraction item = number(node);
    spend((item.top.text.size() + item.bottom.text.size()) / 32);

    return {item};
  }

  [[nodiscard]] PythonValue named(const std::string& name) const {
    for (std::size_t i = loops_.size(); i-- > 0;) {
      if (loops_[i].first == name) return loops_[i].second;
    }
    if (const auto found = scope_.find(name); found != scope_.end()) return found->second;
    if (name == "True" || name == "False") return PythonValue::of(name == "True" ? 1 : 0);
    std::vector<std::string> known;
    for (const auto& entry : scope_) known.push_back(entry.first);
    fail("unknown name {}; {}", quote(name), suggest(name, known));
  }

  PythonValue operation(const PythonNode& node) {
    const std::string& op = node.text;
    const std::vector<PythonNode>& operands = node.operands;
    if (op == "not") return {Fraction{combine(condition(operands[0]), "==", Term::of(0))}};
    if (op == "if")
      return {choose(condition(operands[0]), number(operands[1]), number(operands[2]))};
    if (operands.size() == 1) {
      if (op == "+") return {number(operands[0])};
      return {calculate(whole(op == "-" ? 0 : -1), op == "-" ? "-" : "^", number(operands[0]))};
    }
    PythonValue left = value(operands[0]);
    const PythonValue right = value(operands[1]);
    if (op == "[") {
      const Values items = items_of(std::move(left));
      const std::int64_t index = constant_of(right);
      if (index >= std::ssize(items) || index < -std::ssize(items))
        fail("the index {} is out of range", index);
      return items[static_cast<std::size_t>(index < 0 ? index + std::ssize(items) : index)];
    }
    if (op == "+" && !left.number && !right.number) {
      Values items = items_of(std::move(left));
      std::ranges::move(items_of(right), std::back_inserter(items));
      return {.items = std::move(items)};
    }
    const Fraction a = number_of(left);
    const Fraction b = number_of(right);
    if (op == "and") return {choose(truth(a), b, a)};
    return {op == "or" ? choose(truth(a), a, b) : calculate(a, op, b)};
  }

  /// `a < b < c` means `a < b and b < c`.
  Term comparison(const std::vector<PythonNode>& chain) {
    Term all = Term::of(1);
    PythonValue left = value(chain[0]);
    for (std::size_t i = 1; i < chain.size(); i += 2) {
      const std::string& op = chain[i].text;
      PythonValue right = value(chain[i + 1]);
      Term holds = op == "in" || op == "not" ? contains(items_of(right), number_of(left))
                                             : calculate(number_of(left), op, number_of(right)).top;
      if (op == "not") holds = combine(holds, "==", Term::of(0));
      all = combine(all, "&&", holds);
      left = std::move(right);
    }
    return all;
  }

  void comprehend(const std::vector<PythonNode>& parts, std::size_t next, Values& items) {
    if (next == parts.size()) {
      items.push_back(element(parts[0]));
      return;
    }
    const PythonNode& clause = parts[next];
    if (clause.kind == Kind::if_clause) {
      if (constant_of({Fraction{condition(clause.operands[0])}}) != 0)
        comprehend(parts, next + 1, items);
      return;
    }
    for (PythonValue& item : items_of(value(clause.operands[0]))) {
      loops_.emplace_back(clause.text, std::move(item));
      comprehend(parts, next + 1, items);
      loops_.pop_back();
    }
  }

  PythonValue range(const Values& arguments) {
    const std::int64_t start = arguments.size() > 1 ? constant_of(arguments[0]) : 0;
    const std::int64_t stop = constant_of(arguments[arguments.size() > 1 ? 1 : 0]);
    const std::int64_t step = arguments.size() > 2 ? constant_of(arguments[2]) : 1;
    if (step == 0) fail("the step of range is zero");
    Values items;
    for (std::int64_t i = start; step > 0 ? i < stop : i > stop;) {
      spend(1);
      items.push_back(PythonValue::of(i));
      if (__builtin_add_overflow(i, step, &i)) break;
    }
    return {.items = std::move(items)};
  }

  static std::optional<Fraction> of_number(const std::string& function, const PythonValue& value) {
    const auto negative = [](const Fraction& x) { return calculate(whole(0), "-", x); };
    if (function == "int") return Fraction{truncated(number_of(value))};
    if (function == "bool") return Fraction{truth(number_of(value))};
    if (function == "abs") return extreme("max", number_of(value), negative(number_of(value)));
    if (function == "floor") return calculate(number_of(value), "//", whole(1));
    if (function == "ceil") return negative(calculate(negative(number_of(value)), "//", whole(1)));
    return std::nullopt;
  }

  static std::optional<Fraction> of_list(const std::string& function, const Values& items) {
    if (function == "len") return whole(std::ssize(items));
    const bool is_extreme = function == "min" || function == "max";
    if (!is_extreme && function != "sum" && function != "all" && function != "any")
      return std::nullopt;
    if (is_extreme && items.empty()) fail("{} is given an empty list", function);
    Fraction result = is_extreme ? number_of(items[0]) : whole(function == "all" ? 1 : 0);
    for (std::size_t i = is_extreme ? 1 : 0; i < items.size(); ++i) {
      const Fraction item = number_of(items[i]);
      result = is_extreme ? extreme(function, result, item)
               : function == "sum"
                   ? calculate(result, "+", item)
                   : Fraction{combine(result.top, function == "all" ? "&&" : "||", truth(item))};
    }
    return result;
  }

  PythonValue call(const PythonNode& node) {
    const std::string function = node.text.substr(node.text.starts_with("math.") ? 5 : 0);
    const std::vector<std::string> known{"abs", "all",  "any", "bool", "ceil", "floor", "int",
                                         "len", "list", "max", "min",  "pow",  "range", "sum"};
    if (std::ranges::find(known, function) == known.end())
      fail("the function {} is not supported; use one of: {}", quote(node.text),
           fmt::join(known, ", "));
    Values arguments;
    for (const PythonNode& operand : node.operands) arguments.push_back(value(operand));
    const std::size_t count = arguments.size();
    std::optional<Fraction> result;
    if (function == "range" && count >= 1 && count <= 3) return range(arguments);
    if (function == "list" && count == 1) return {.items = items_of(arguments[0])};
    if (function == "pow" && count == 2)
      result = calculate(number_of(arguments[0]), "**", number_of(arguments[1]));
    if (count > 1 && (function == "min" || function == "max"))
      result = of_list(function, arguments);
    if (count == 1) result = of_number(function, arguments[0]);
    if (count == 1 && !result) result = of_list(function, items_of(arguments[0]));
    if (!result) fail("{} does not take {} arguments", function, count);
    return {result};
  }

  const PythonScope& scope_;
  std::vector<std::pair<std::string, PythonValue>> loops_;
  std::size_t steps_ = 0;
};

template <typename Work>
auto translate(std::string_view text, const PythonScope& scope, Work work) {
  try {
    Translator translator(scope);
    return work(translator, parse_python(text));
  } catch (const InputError& error) {
    fail("in {}: {}", quote(text), error.what());
  }
}

}  // namespace

PythonValue PythonValue::list(const std::vector<std::int64_t>& values) {
  Values items;
  std::ranges::transform(values, std::back_inserter(items), of);
  return {.items = std::move(items)};
}

PythonValue PythonValue::variable(const std::string& name,
                                  const std::vector<std::int64_t>& values) {
  PythonValue result = list(values);
  result.number = Fraction{{name, Term::of(std::ranges::min(values)).sign}};
  return result;
}

std::vector<std::int64_t> python_values(std::string_view text, const PythonScope& scope) {
  return translate(text, scope, [](Translator& translator, const PythonNode& node) {
    const PythonValue value = translator.value(node);
    std::vector<std::int64_t> values;
    std::ranges::transform(value.items.value_or(Values{value}), std::back_inserter(values),
                           constant_of);
    return values;
  });
}

Term python_condition(std::string_view text, const PythonScope& scope) {
  return translate(text, scope, std::mem_fn(&Translator::condition));
}

Term python_integer(std::string_view text, const PythonScope& scope) {
  return translate(text, scope, [](Translator& translator, const PythonNode& node) {
    return truncated(number_of(translator.value(node)));
  });
}

Fraction python_number(std::string_view text, const PythonScope& scope) {
  return translate(text, scope, [](Translator& translator, const PythonNode& node) {
    return number_of(translator.value(node));
  });
}

}  // namespace ndtune
