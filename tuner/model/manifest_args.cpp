#include "tuner/model/manifest_args.h"

#include <algorithm>
#include <bit>

#include "tuner/base/error.h"

namespace ndtune {
namespace {

Number read_number(const Field& field, ElementType type, const Manifest& manifest,
                   std::size_t end_slot) {
  const Json& json = field.json();
  if (type.is_real() && json.is_number()) return field.number();
  if (type.kind == ElementType::Kind::unsigned_integer && type.scalar_bytes == 8 &&
      json.is_number_unsigned() && json.get<std::uint64_t>() > INT64_MAX) {
    return json.get<std::uint64_t>();
  }
  if (json.is_number() && !type.holds(field.integer())) {
    field.reject(fmt::format("{} does not fit the type {}", field.integer(), type.name()));
  }
  return read_expression(field, manifest, end_slot);
}

ElementType read_type(const Field& field) {
  if (const auto type = ElementType::parse(field.text())) return *type;
  field.reject(fmt::format("unknown type {}; {} (vectors end in 2, 3, 4, 8 or 16)",
                           quote(field.text()),
                           suggest(field.text(), ElementType::scalar_names())));
}

std::vector<Number> read_value(const Field& field, ElementType type, const Manifest& manifest) {
  const auto width = static_cast<std::size_t>(type.width);
  std::vector<Number> components;
  for (const Field& item :
       field.json().is_array() ? field.items(width, width) : std::vector<Field>(width, field)) {
    components.push_back(read_number(item, type, manifest, kMostVariables - 1));
  }
  return components;
}

Fill read_fill(const Field& field, ElementType type, const Manifest& manifest) {
  Fill fill;
  if (!field.json().is_object()) {
    fill.kind = static_cast<Fill::Kind>(field.choice({"random", "zeros", "iota"}));
    return fill;
  }
  field.allow({"range", "file", "repeat"});
  if (field.find("range").has_value() == field.find("file").has_value())
    field.reject(R"(give one of "range" and "file")");
  if (const auto file = field.find("file")) {
    fill.kind = Fill::Kind::file;
    fill.file = file->text();
    fill.repeat = field.flag("repeat");
    return fill;
  }
  fill.kind = Fill::Kind::range;
  const std::vector<Field> ends = field["range"].items(2, 2);
  for (std::size_t i = 0; i < 2; ++i) {
    // Every configuration must see the same data, so only sizes may shape it.
    fill.range[i] = read_number(ends[i], type, manifest, manifest.param_slot(0));
  }
  if (ends[0].json().is_number() && ends[1].json().is_number() &&
      ends[0].number() > ends[1].number()) {
    field["range"].reject("write the lower end first");
  }
  return fill;
}

Tolerance read_tolerance(const Field& owner, Tolerance tolerance) {
  const auto field = owner.find("tolerance");
  if (!field) return tolerance;
  field->allow({"rel", "abs", "equal_nan"});
  const auto read_bound = [&](const std::string& key, std::optional<double>& bound) {
    if (const auto given = field->find(key)) {
      if (given->number() < 0) given->reject("must not be negative");
      bound = given->number();
    }
  };
  read_bound("rel", tolerance.rel);
  read_bound("abs", tolerance.abs);
  if (const auto nan = field->find("equal_nan")) tolerance.equal_nan = nan->boolean();
  return tolerance;
}

BufferArg read_buffer(const Field& field, const NamedArg& common, const Manifest& manifest,
                      const Tolerance& shared) {
  BufferArg arg{common, read_expression(field["count"], manifest)};
  if (const auto fill = field.find("fill")) arg.fill = read_fill(*fill, arg.type, manifest);
  if (const auto check = field.find("check")) {
    arg.check =
        static_cast<Check>(check->choice({"elements", "sum", "none", "max", "min", "unordered"}));
  }
  arg.expect = field.text_or("expect", "");
  // Integers stay exact unless their own entry says otherwise.
  arg.tolerance = read_tolerance(field, arg.type.is_real() ? shared : Tolerance{});
  if (arg.check == Check::none && !arg.expect.empty()) {
    field.reject(R"("expect" needs a check; remove "check": "none")");
  }
  if ((arg.check == Check::elements || arg.check == Check::unordered) &&
      (arg.count.uses() & Manifest::from_slot(manifest.groups_slot())) != 0) {
    field.reject(
        "its count depends on groups, so its elements cannot be compared between launches; "
        R"(add "check": "sum", "max" or "min" for one partial per group, or "none" for scratch)");
  }
  return arg;
}

Arg read_arg(const Field& field, const Manifest& manifest, const Tolerance& shared) {
  field.allow({"name", "type", "value", "count", "local", "fill", "check", "expect", "tolerance"});
  const NamedArg common{field["name"].text(), read_type(field["type"])};
  const auto has = [&](const char* key) { return field.find(key).has_value(); };
  if (std::ranges::count_if(std::array{"value", "count", "local"}, has) != 1) {
    field.reject(
        R"(give one of "value" (a scalar), "count" (a buffer) and "local" (a __local buffer))");
  }
  if (has("count")) return read_buffer(field, common, manifest, shared);
  for (const char* key : {"fill", "check", "expect", "tolerance"}) {
    if (has(key)) field[key].reject(R"(only a buffer, which has a "count", takes this; remove it)");
  }
  if (has("value")) return ScalarArg{common, read_value(field["value"], common.type, manifest)};
  return LocalArg{common, read_expression(field["local"], manifest)};
}

}  // namespace

Expression read_expression(const Field& field, const Manifest& manifest, std::size_t end_slot) {
  if (field.json().is_number()) return Expression(field.integer());
  const std::string& text = field.text();
  const std::vector<std::string> variables = manifest.variables();
  Expression expression;
  try {
    expression = Expression::parse(text, variables);
  } catch (const InputError& error) {
    field.reject(error.what());
  }
  if (const VariableSet barred = expression.uses() & Manifest::from_slot(end_slot); barred != 0) {
    const auto allowed = variables.begin() + static_cast<std::ptrdiff_t>(end_slot);
    field.reject(fmt::format("cannot depend on {}; it may use: {}",
                             variables[static_cast<std::size_t>(std::countr_zero(barred))],
                             fmt::join(variables.begin(), allowed, ", ")));
  }
  return expression;
}

std::vector<Arg> read_args(const Field& root, const Manifest& manifest) {
  const Tolerance shared = read_tolerance(root, {});
  std::vector<Arg> args;
  for (const Field& field : root["args"].items(1, kMostArgs)) {
    Arg arg = read_arg(field, manifest, shared);
    if (std::ranges::find(args, name_of(arg), name_of) != args.end()) {
      field["name"].reject(fmt::format("{} names two arguments; rename one", quote(name_of(arg))));
    }
    args.push_back(std::move(arg));
  }
  if (std::ranges::all_of(args_of<BufferArg>(args),
                          [](const BufferArg* arg) { return arg->check == Check::none; })) {
    root["args"].reject("no buffer is checked, so no launch could be verified; check an output");
  }
  return args;
}

std::vector<std::vector<Arg>> read_datasets(const Field& root, const Manifest& manifest) {
  constexpr std::size_t kMostDatasets = 8;
  const auto listed = root.find("datasets");
  if (!listed) return {};
  std::vector<std::string> names;
  std::ranges::transform(manifest.args, std::back_inserter(names), name_of);
  const std::vector<Field> originals = root["args"].items();
  std::vector<std::vector<Arg>> datasets;
  for (const Field& dataset : listed->items(0, kMostDatasets)) {
    dataset.allow(names);
    std::vector<Arg>& args = datasets.emplace_back();
    for (std::size_t i = 0; i < names.size(); ++i) {
      // What is right for the first data says nothing about other data.
      Json merged = originals[i].json();
      merged.erase("expect");
      const auto changes = dataset.find(names[i]);
      if (changes) {
        changes->allow({"fill", "expect", "value"});
        merged.update(changes->json());
      }
      args.push_back(read_arg(changes.value_or(originals[i]).standing_for(merged), manifest,
                              read_tolerance(root, {})));
    }
  }
  return datasets;
}

}  // namespace ndtune
