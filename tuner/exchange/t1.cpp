#include "tuner/exchange/t1.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/compiler/compiler.h"
#include "tuner/compiler/package.h"
#include "tuner/exchange/foreign_prior.h"
#include "tuner/exchange/t1_context.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

constexpr std::array<const char*, 3> kAxes{"X", "Y", "Z"};

std::vector<Field> list_of(const Field& owner, const std::string& key, std::size_t most) {
  const auto field = owner.find(key);
  if (!field) return {};
  return field->json().is_array() ? field->items(0, most) : std::vector{*field};
}

void read_parameter(const Field& parameter, T1Context& context) {
  const Field name = parameter["Name"];
  if (!is_identifier(name.text())) name.reject("this is not a C identifier; rename it");
  if (context.scope.contains(name.text())) name.reject("another parameter has this name");
  context.scope[name.text()] = PythonValue::variable(name.text(), {0});  // even if it is refused
  const Field type = parameter["Type"];
  if (type.text() != "int" && type.text() != "uint" && type.text() != "bool") {
    type.reject(fmt::format("{} is of type {}, which is not supported; use int, uint or bool",
                            name.text(), quote(type.text())));
  }
  const Field field = parameter["Values"];
  std::vector<std::int64_t> values;
  about(field, [&] {
    values = python_values(field.json().is_string() ? field.text() : dump_json(field.json()));
    if (values.empty() || values.size() > 4096) fail("give 1 to 4096 values");
  });
  for (const Field& preferred : list_of(parameter, "Default", 1)) {
    const auto found = std::ranges::find(values, context.integer(preferred).constant);
    if (found != values.end()) std::rotate(values.begin(), found, found + 1);
  }
  context.scope[name.text()] = PythonValue::variable(name.text(), values);
  context.manifest["params"][name.text()] = values;
}

std::vector<Term> read_problem_size(const Field& specification, T1Context& context) {
  std::vector<Term> lengths;
  PythonValue value{.items = std::vector<PythonValue>{}};
  for (const Field& length : list_of(specification, "ProblemSize", 3)) {
    value.items->push_back({Fraction{lengths.emplace_back(context.integer(length))}});
  }
  if (lengths.size() == 1) value.number = Fraction{lengths[0]};
  if (!lengths.empty()) context.scope["ProblemSize"] = value;
  return lengths;
}

/// Kernel Tuner's way to count groups: the problem's size over its divisors, rounded up.
Term divided_grid(const Field& specification, std::size_t d, const Term& length,
                  const T1Context& context) {
  const std::vector<Field> divisors =
      list_of(specification, fmt::format("GridDiv{}", kAxes[d]), 64);
  Term divisor = Term::of(1);
  if (divisors.empty() && context.scope.contains(block_size_name(d)))
    divisor = {block_size_name(d)};
  for (const Field& field : divisors) divisor = combine(divisor, "*", context.integer(field));
  if (divisor.constant == 1) return length;
  return {fmt::format("ceil_div({}, {})", length.text, divisor.text)};
}

/// Kernel Tuner never reads GlobalSize, so in files with its divisors that is often wrong.
void read_geometry(const Field& specification, const std::vector<Term>& problem,
                   T1Context& context) {
  const bool divided = !problem.empty() && std::ranges::any_of(kAxes, [&](const char* axis) {
    return !list_of(specification, fmt::format("GridDiv{}", axis), 64).empty();
  });
  const auto type = specification.find("GlobalSizeType");
  const bool counts_groups = divided || (type && type->choice({"OpenCL", "CUDA", "Vulkan"}) > 0);
  const auto length = [&](const char* key, std::size_t d) {
    const auto field = d == 0 ? specification[key]["X"] : specification[key].find(kAxes[d]);
    return field ? context.integer(*field) : Term::of(1);
  };
  std::vector<std::string> global;
  std::vector<std::string> local;
  for (std::size_t d = 0; d < kAxes.size(); ++d) {
    const Term group = length("LocalSize", d);
    const Term count = !divided             ? length("GlobalSize", d)
                       : d < problem.size() ? divided_grid(specification, d, problem[d], context)
                                            : Term::of(1);
    global.push_back((counts_groups ? combine(count, "*", group) : count).text);
    local.push_back(group.text);
  }
  while (global.size() > 1 && global.back() == "1" && local.back() == "1") {
    global.pop_back();
    local.pop_back();
  }
  context.manifest["global"] = global;
  context.manifest["local"] = local;
  context.manifest["guarded"] = !problem.empty();  // Kernel Tuner rounds up
}

/// Scalars and buffers are given for one size and not tied to it, so no other may be served.
void fix_size(const std::vector<Term>& problem, T1Context& context) {
  std::vector<std::int64_t> size;
  for (const Term& length : problem) {
    if (length.constant) size.push_back(*length.constant);
  }
  for (const Json& arg : context.manifest["args"]) {
    const auto count = parse_integer(arg.value("count", ""));
    if (size.empty() && count) size.push_back(*count);
  }
  if (size.empty()) size.push_back(1);
  Json variables;
  for (std::size_t d = 0; d < size.size(); ++d) {
    std::string name = size.size() == 1 ? "n" : "n" + lowercase(kAxes[d]);
    while (context.scope.contains(name)) name += '_';
    variables[name] = size[d];
    context.manifest["constraints"].push_back(fmt::format("{} == {}", name, size[d]));
  }
  context.manifest["sizes"].push_back(variables);
}

void read_source(const Field& specification, T1Context& context) {
  const Field file = specification["KernelFile"];
  // Where Kernel Tuner looks.
  for (const fs::path& path :
       {fs::path(file.text()), ".." / fs::path(file.text()), fs::absolute(file.text())}) {
    if (!context.read(path)) continue;
    context.manifest["source"] = path.string();
    return;
  }
  file.reject(
      fmt::format("cannot find {}; the path is relative to the T1 file", quote(file.text())));
}

std::string read_options(const Field& specification, T1Context& context) {
  std::string options;
  for (const Field& field : list_of(specification, "CompilerOptions", 256)) {
    const std::string& option = field.text();
    try {
      BuildOptions::parse(option);
      options += option + " ";
    } catch (const InputError& error) {
      context.notes.push_back(fmt::format("a compiler option is left out: {}", error.what()));
    }
  }
  return options;
}

/// Sources written for Kernel Tuner count on the macros that it adds.
std::string implied_options(const Kernel& kernel, const T1Context& context) {
  const compiler::TextFacts facts = compiler::scan(kernel.source, "");
  std::string options = facts.mentions("kernel_tuner") ? "-Dkernel_tuner=1 " : "";
  const std::vector<Expression>& local = kernel.manifest.stages.front().local;
  for (std::size_t d = 0; d < kAxes.size(); ++d) {
    if (!context.scope.contains("ProblemSize") || context.scope.contains(block_size_name(d)) ||
        !facts.mentions(block_size_name(d)))
      continue;
    if (const auto length = d < local.size() ? parse_integer(local[d].text()) : 1)
      options += fmt::format("-D{}={} ", block_size_name(d), *length);
  }
  return options;
}

void read_search(const Field& root, T1Problem& problem) {
  std::vector<std::string> unused;
  for (const Field& budget : list_of(root, "Budget", 16)) {
    if (budget["Type"].text() == "TuningDuration") {
      problem.budget = format_duration(budget["BudgetValue"].duration());
    } else {
      unused.push_back("the Budget of type " + budget["Type"].text());
    }
  }
  if (const auto search = root.find("Search")) {
    const std::string& name = (*search)["Name"].text();
    const bool tries_all = lowercase(name) == "brute_force" || name == "Deterministic";
    problem.exhaustive = tries_all && unused.empty();
    if (!problem.exhaustive) unused.push_back("the Search " + quote(name));
  }
  for (const char* key : {"Device", "SharedMemory", "SimulationInput", "Profiling"}) {
    const auto field = root["KernelSpecification"].find(key);
    if (field && field->json() != 0 && field->json() != false) unused.emplace_back(key);
  }
  if (const auto general = root.find("General"); general && general->find("OutputFile"))
    unused.emplace_back("OutputFile");
  if (!unused.empty())
    problem.notes.push_back(fmt::format("these have no effect here: {}", fmt::join(unused, ", ")));
}

void translate(const Field& root, T1Context& context) {
  const Field specification = root["KernelSpecification"];
  const Field space = root["ConfigurationSpace"];
  context.manifest["name"] = specification["KernelName"].text();
  context.attempt([&] {
    const Field language = specification["Language"];
    if (lowercase(language.text()) != "opencl")
      language.reject(fmt::format("{} is not supported, only OpenCL", quote(language.text())));
  });
  context.attempt([&] { read_source(specification, context); });
  for (const Field& parameter : space["TuningParameters"].items(0, kMostVariables))
    context.attempt([&] { read_parameter(parameter, context); });
  const std::vector<Term> problem = read_problem_size(specification, context);
  for (const Field& condition : list_of(space, "Conditions", 250)) {
    context.attempt([&] {
      const Field field = condition["Expression"];
      const std::string& text = field.text();
      about(field, [&] {
        const Term holds = python_condition(text, context.scope);
        context.manifest["constraints"].push_back(holds.text);
      });
    });
  }
  context.attempt([&] { read_geometry(specification, problem, context); });
  context.attempt([&] { read_t1_arguments(specification, context); });
  if (!context.problems.empty()) fail("{}", fmt::join(context.problems, "\n"));
  fix_size(problem, context);
}

}  // namespace

void T1Context::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    problems.emplace_back(error.what());
  }
}

Term T1Context::integer(const Field& field) const {
  if (field.json().is_boolean()) return Term::of(field.boolean() ? 1 : 0);
  if (field.json().is_number()) return Term::of(field.integer());
  const std::string& text = field.text();
  Term term;
  about(field, [&] { term = python_integer(text, scope); });
  return term;
}

void about(const Field& field, const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    field.reject(error.what());
  }
}

T1Problem read_t1(const Field& root, const FileReader& read) {
  T1Context context{read};
  translate(root, context);
  const std::string options = read_options(root["KernelSpecification"], context);
  context.manifest["options"] = options;
  T1Problem problem{.notes = context.notes};
  about(root, [&] {
    const Field manifest(context.manifest, "as a manifest");
    const Kernel draft = read_package(manifest, read).kernel;
    context.manifest["options"] = options + implied_options(draft, context);
    context.manifest["reference"]["params"] =
        write_config(first_legal_config(draft.manifest), draft.manifest)["params"];
    problem.package = read_package(manifest, read);
  });
  read_search(root, problem);
  return problem;
}

std::optional<T1Problem> load_t1(const fs::path& file) {
  const Json json = parse_json(read_file(file, 2 * kLargestData), file.string());
  if (!json.contains("KernelSpecification") && !json.contains("ConfigurationSpace"))
    return std::nullopt;
  return read_t1(Field(json, file.string()), folder_reader(file.parent_path(), kLargestData));
}

}  // namespace ndtune
