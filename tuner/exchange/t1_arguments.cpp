#include "tuner/exchange/t1_context.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/base/npy.h"
#include "tuner/model/scalar.h"

namespace ndtune {
namespace {

ElementType read_type(const Field& field) {
  static const std::map<std::string, std::string> integers{
      {"int8", "char"}, {"uint8", "uchar"}, {"int16", "short"}, {"uint16", "ushort"},
      {"int32", "int"}, {"uint32", "uint"}, {"int64", "long"},  {"uint64", "ulong"}};
  const auto found = integers.find(field.text());
  const auto type = ElementType::parse(found != integers.end() ? found->second : field.text());
  if (!type) field.reject(fmt::format("the type {} is not supported", quote(field.text())));
  return *type;
}

/// Adds raw scalars to the manifest's files as a `.npy` file, and returns its name.
std::string add_file(T1Context& context, ElementType type, std::string_view scalars) {
  const std::string file =
      npy_header(type, scalars.size() / static_cast<std::size_t>(type.scalar_bytes))
          .append(scalars);
  Json& files = context.manifest["files"];
  std::string name = fmt::format("data{}.npy", files.size());
  files[name] = {{"base64", to_base64(file)}};
  return name;
}

std::string add_raw_file(T1Context& context, ElementType type, const Field& source) {
  const auto scalars = context.read(source.text());
  if (!scalars) source.reject(fmt::format("cannot find {}", quote(source.text())));
  if (std::ssize(*scalars) % type.bytes() != 0)
    source.reject(fmt::format("its length is no multiple of that of {}", type.name()));
  return add_file(context, type, *scalars);
}

/// The scalars of a buffer, if its count is a constant and a data file could hold them.
std::optional<std::int64_t> scalars_in(const Json& arg, ElementType type) {
  const auto count = parse_integer(arg.at("count").get<std::string>());
  if (!count || *count > std::int64_t{kLargestData} / type.bytes()) return std::nullopt;
  return *count * type.lanes();
}

/// `source` is Python that gives scalar number `i`, as in KTT.
std::string add_generated_file(T1Context& context, ElementType type, const Field& source,
                               const Json& arg) {
  const auto count = scalars_in(arg, type);
  if (!count) {
    source.reject(
        fmt::format("a Generator needs a constant Size, of at most {} MiB", kLargestData >> 20));
  }
  PythonScope scope{{"i", {Fraction{{"i", Term::Sign::not_negative}}}}};
  if (context.scope.contains("ProblemSize")) scope["ProblemSize"] = context.scope["ProblemSize"];
  const std::string& text = source.text();
  std::string scalars;
  about(source, [&] {
    const Fraction value = python_number(text, scope);
    const Expression top = Expression::parse(value.top.text, {"i"});
    const Expression bottom = Expression::parse(value.bottom.text, {"i"});
    ScalarArg scalar;
    scalar.type = {type.kind, type.scalar_bytes};
    scalar.value = {0.0};
    for (Bindings i{}; i[0] < *count; ++i[0]) {
      const auto above = top.evaluate(i);
      const auto below = bottom.evaluate(i);
      if (!above || !below || *below == 0)
        fail("at i = {} it divides by zero or overflows 64 bits", i[0]);
      if (type.is_real()) {
        scalar.value[0] = static_cast<double>(*above) / static_cast<double>(*below);
      } else if (type.holds(*above / *below)) {
        scalar.value[0] = static_cast<std::uint64_t>(*above / *below);
      } else {
        fail("at i = {} it gives {}, which does not fit {}", i[0], *above / *below, type.name());
      }
      const std::vector<std::uint8_t> bytes = encode_scalar(scalar, i);
      scalars.append(bytes.begin(), bytes.end());
    }
  });
  return add_file(context, type, scalars);
}

Json read_fill(const Field& argument, ElementType type, const Json& arg, T1Context& context) {
  const std::string kind = argument.text_or("FillType", "Constant");
  if (kind == "Random") return "random";
  if (kind == "BinaryRaw") return {{"file", add_raw_file(context, type, argument["DataSource"])}};
  if (kind == "Generator")
    return {{"file", add_generated_file(context, type, argument["DataSource"], arg)}};
  if (kind != "Constant") {
    argument["FillType"].reject(fmt::format(
        "{} is not supported; use Constant, Random, Generator or BinaryRaw", quote(kind)));
  }
  const auto value = argument.find("FillValue");
  if (!value || value->number() == 0) return "zeros";
  return {{"range", {value->json(), value->json()}}};
}

Json read_argument(const Field& argument, std::size_t index, T1Context& context) {
  const ElementType type = read_type(argument["Type"]);
  Json json = {{"name", argument.text_or("Name", fmt::format("argument{}", index))},
               {"type", type.name()}};
  const Field memory = argument["MemoryType"];
  if (memory.text() == "Scalar") {
    if (argument.text_or("FillType", "Constant") != "Constant")
      argument["FillType"].reject("only Constant is supported for a scalar");
    const Field value = argument["FillValue"];
    json["value"] = value.json().is_string() ? Json(context.integer(value).text) : value.json();
  } else if (memory.text() == "Local") {
    json["local"] = context.integer(argument["Size"]).text;
  } else if (memory.text() == "Vector") {
    json["count"] = context.integer(argument["Size"]).text;
    json["fill"] = read_fill(argument, type, json, context);
  } else {
    memory.reject(
        fmt::format("{} is not supported; use Scalar, Vector or Local", quote(memory.text())));
  }
  return json;
}

template <typename Scalar>
std::string bytes_of(Scalar value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// A whole buffer of one value, if that can be written.
std::optional<std::string> constant_scalars(const Field& value, ElementType type, const Json& arg) {
  const auto count = scalars_in(arg, type);
  if (!count || (type.is_real() && type.scalar_bytes == 2)) return std::nullopt;
  std::string one = !type.is_real()          ? bytes_of(value.integer())
                    : type.scalar_bytes == 4 ? bytes_of(static_cast<float>(value.number()))
                                             : bytes_of(value.number());
  one.resize(static_cast<std::size_t>(type.scalar_bytes));
  std::string scalars;
  for (std::int64_t i = 0; i < *count; ++i) scalars += one;
  return scalars;
}

void read_reference(const Field& reference, T1Context& context) {
  Json& args = context.manifest["args"];
  const std::string& target = reference["TargetName"].text();
  const auto arg = std::ranges::find_if(
      args, [&](const Json& a) { return a.at("name") == target && a.contains("count"); });
  if (arg == args.end()) reference["TargetName"].reject("no Vector has this name");
  Json changed = *arg;  // adding a file may move the original
  const ElementType type =
      ElementType::parse(changed.at("type").get<std::string>()).value_or(ElementType{});
  const std::string& kind = reference["FillType"].text();
  const auto constant =
      kind == "Constant" ? constant_scalars(reference["FillValue"], type, changed) : std::nullopt;
  const auto index = static_cast<std::size_t>(arg - args.begin());
  if (constant) {
    changed["expect"] = add_file(context, type, *constant);
  } else if (kind == "BinaryRaw") {
    changed["expect"] = add_raw_file(context, type, reference["DataSource"]);
  } else if (kind == "Generator") {
    changed["expect"] = add_generated_file(context, type, reference["DataSource"], changed);
  } else {
    context.notes.push_back(fmt::format(
        "the {} reference for {} is not supported; the default configuration's output stands in",
        kind, quote(target)));
  }
  if (const auto threshold = reference.find("ValidationThreshold")) {
    const std::string method = reference.text_or("ValidationMethod", "SideBySideComparison");
    const bool relative = method == "SideBySideRelativeComparison";
    if (method == "AbsoluteDifference") {
      context.notes.push_back(fmt::format(
          "AbsoluteDifference is not supported; {} gets the default tolerance", quote(target)));
    } else {
      changed["tolerance"] = {{relative ? "rel" : "abs", threshold->number()},
                              {relative ? "abs" : "rel", 0}};
    }
  }
  context.manifest["args"][index] = std::move(changed);
}

}  // namespace

void read_t1_arguments(const Field& specification, T1Context& context) {
  for (std::size_t index = 0;
       const Field& argument : specification["Arguments"].items(1, kMostArgs)) {
    context.attempt([&] {
      Json json = read_argument(argument, index++, context);
      context.manifest["args"].push_back(std::move(json));
    });
  }
  const auto references = specification.find("ReferenceArguments");
  if (!references || !context.problems.empty()) return;
  for (const Field& reference : references->items(0, kMostArgs))
    context.attempt([&] { read_reference(reference, context); });
}

}  // namespace ndtune
