#include "tuner/model/manifest.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

#include "tuner/base/error.h"
#include "tuner/model/guesses.h"
#include "tuner/model/manifest_args.h"
#include "tuner/model/settings.h"
#include "tuner/model/source.h"

namespace ndtune {
namespace {

constexpr std::size_t kMostSizes = 64;
constexpr std::size_t kMostParams = 48;
constexpr std::size_t kMostValues = 4096;
constexpr std::size_t kMostConstraints = 256;

std::string read_name(const Field& field) {
  const std::string& name = field.text();
  const bool plain = std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c >= 0x80;
  });
  if (!plain || name.empty() || name.size() > 128 || name[0] == '.' || name[0] == '-') {
    field.reject("use up to 128 letters, digits and _ - . and start with neither - nor .");
  }
  return name;
}

void check_variable(const Field& owner, const std::string& name, const Manifest& manifest) {
  if (!is_identifier(name) || name.size() > 128) {
    owner.reject(fmt::format("{} is not a C identifier; rename it", quote(name)));
  }
  const std::vector<std::string> taken = manifest.variables();
  if (std::ranges::find(taken, name) != taken.end()) {
    owner.reject(fmt::format("{} is already a variable; rename it", quote(name)));
  }
}

void read_sizes(const Field& field, Manifest& manifest) {
  const std::vector<Field> sizes = field.items(1, kMostSizes);
  for (const auto& [name, value] : sizes[0].members()) {
    check_variable(sizes[0], name, manifest);
    manifest.size_variables.push_back(name);
  }
  if (manifest.size_variables.empty() || manifest.size_variables.size() > kMostSizeVariables) {
    sizes[0].reject(
        fmt::format(R"(give 1 to {} variables, as in {{"n": 1024}})", kMostSizeVariables));
  }
  for (const Field& item : sizes) {
    const Size size = read_size(item, manifest);
    if (std::ranges::find(manifest.sizes, size) == manifest.sizes.end())
      manifest.sizes.push_back(size);
  }
}

void read_params(const Field& field, Manifest& manifest) {
  for (const auto& [name, values] : field.members()) {
    if (manifest.params.size() == kMostParams)
      field.reject(fmt::format("give at most {}", kMostParams));
    check_variable(field, name, manifest);
    Param param{.name = name, .values = {}};
    std::set<std::int64_t> seen;
    for (const Field& item :
         values.json().is_array() ? values.items(1, kMostValues) : std::vector{values}) {
      const std::int64_t value =
          item.json().is_boolean() ? (item.boolean() ? 1 : 0) : item.integer();
      if (seen.insert(value).second) param.values.push_back(value);
    }
    manifest.params.push_back(std::move(param));
  }
}

/// A lone expression stands for a list of one.
std::vector<Expression> read_expressions(const Field& field, const Manifest& manifest,
                                         std::size_t least, std::size_t most,
                                         std::size_t end_slot) {
  std::vector<Expression> expressions;
  for (const Field& item :
       field.json().is_array() || least > 1 ? field.items(least, most) : std::vector{field}) {
    expressions.push_back(read_expression(item, manifest, end_slot));
  }
  return expressions;
}

/// lx, ly, lz and groups describe the first stage, so its own geometry cannot use all of them.
Stage read_stage(const Field& field, const Manifest& manifest) {
  const bool first = manifest.stages.empty();
  const std::size_t all = manifest.groups_slot() + 1;
  Stage stage;
  stage.entry = field.text_or("entry", manifest.name);
  if (!is_identifier(stage.entry)) {
    field.reject(fmt::format(R"({} is not a function's name; set "entry")", quote(stage.entry)));
  }
  stage.global =
      read_expressions(field["global"], manifest, 1, 3, first ? manifest.groups_slot() : all);
  if (const auto local = field.find("local")) {
    const std::size_t dimensions = stage.global.size();
    stage.local = read_expressions(*local, manifest, dimensions, dimensions,
                                   first ? manifest.local_slot(0) : all);
  }
  stage.guarded = field.flag("guarded");
  return stage;
}

void read_stages(const Field& root, Manifest& manifest) {
  const auto stages = root.find("stages");
  if (!stages) {
    Stage stage = read_stage(root, manifest);
    stage.args.resize(manifest.args.size());
    std::iota(stage.args.begin(), stage.args.end(), 0);
    manifest.stages.push_back(std::move(stage));
    return;
  }
  for (const char* key : {"entry", "global", "local", "guarded"}) {
    if (const auto stray = root.find(key))
      stray->reject(R"(with "stages", move this into each stage)");
  }
  std::vector<std::string> names;
  std::ranges::transform(manifest.args, std::back_inserter(names), name_of);
  for (const Field& field : stages->items(1, kMostStages)) {
    field.allow({"entry", "global", "local", "guarded", "args"});
    Stage stage = read_stage(field, manifest);
    for (const Field& name : field["args"].items(1, 2 * names.size()))
      stage.args.push_back(name.choice(names));
    manifest.stages.push_back(std::move(stage));
  }
}

bool uses_local(const Manifest& manifest) {
  VariableSet used = 0;
  const auto note = [&](const std::vector<Expression>& expressions) {
    for (const Expression& expression : expressions) used |= expression.uses();
  };
  note(manifest.constraints);
  for (const Stage& stage : manifest.stages) {
    note(stage.global);
    note(stage.local);
  }
  for (const Arg& arg : manifest.args) used |= variables_in(arg);
  return (used & Manifest::from_slot(manifest.local_slot(0))) != 0;
}

}  // namespace

std::vector<std::string> Manifest::variables() const {
  std::vector<std::string> names = size_variables;
  std::ranges::transform(params, std::back_inserter(names), &Param::name);
  names.insert(names.end(), {"lx", "ly", "lz", "groups"});
  return names;
}

bool Manifest::follows_settings(const Arg& arg) const {
  return std::holds_alternative<LocalArg>(arg) ||
         (variables_in(arg) & from_slot(param_slot(0))) != 0;
}

bool Manifest::has_expected_output() const {
  return std::ranges::any_of(args_of<BufferArg>(args),
                             [](const BufferArg* arg) { return !arg->expect.empty(); });
}

bool Manifest::group_matters() const {
  for (std::size_t i = 0; i < stages.size(); ++i) {
    if (groups.matters_in(i) && takes_searched_local(stages[i])) return true;
  }
  return false;
}

Manifest read_manifest(const Field& root) {
  root.allow({"name",    "source",      "code",    "files",       "entry",
              "options", "sizes",       "params",  "global",      "local",
              "guarded", "constraints", "args",    "tolerance",   "reference",
              "stages",  "cache",       "public",  "description", "$schema",
              "rewrite", "captured",    "guessed", "datasets",    "provenance"});
  Manifest manifest;
  manifest.name = read_name(root["name"]);
  if (const auto options = root.find("options")) {
    const std::string& text = options->text();
    try {
      manifest.options = BuildOptions::parse(text).compiler;
    } catch (const InputError& error) {
      options->reject(error.what());
    }
  }
  read_sizes(root["sizes"], manifest);
  if (const auto params = root.find("params")) read_params(*params, manifest);
  if (const auto constraints = root.find("constraints")) {
    manifest.constraints =
        read_expressions(*constraints, manifest, 0, kMostConstraints, manifest.groups_slot() + 1);
  }
  manifest.args = read_args(root, manifest);
  manifest.datasets = read_datasets(root, manifest);
  manifest.guessed = read_guesses(root, manifest);
  read_stages(root, manifest);
  manifest.needs_local = uses_local(manifest);

  const Json defaults = Json::object();
  const Field reference = root.find("reference").value_or(Field(defaults, ""));
  reference.allow({"params", "local"});
  manifest.reference = read_config(reference, manifest);
  manifest.names_reference_params = reference.find("params").has_value();
  if (const auto cache = root.find("cache"))
    manifest.warm_cache = cache->choice({"cold", "warm"}) == 1;
  manifest.public_source = root.flag("public");
  manifest.captured = root.flag("captured");
  if (const auto rewrite = root.find("rewrite")) manifest.rewrite = rewrite->boolean();
  return manifest;
}

}  // namespace ndtune
