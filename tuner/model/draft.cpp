#include "tuner/model/draft.h"

#include <algorithm>

#include "tuner/base/error.h"
#include "tuner/model/prototype.h"

namespace ndtune {
namespace {

using Parameter = Prototype::Parameter;

/// Where `words` first stand in a row, or the end.
auto find_words(const std::vector<Token>& tokens, std::initializer_list<std::string_view> words) {
  return std::ranges::search(tokens, words, {}, &Token::text).begin();
}

bool has_words(const std::vector<Token>& tokens, std::initializer_list<std::string_view> words) {
  return find_words(tokens, words) != tokens.end();
}

class Drafter {
 public:
  Drafter(const std::vector<Token>& file, const Prototype& kernel, const std::string& origin)
      : kernel_(kernel), origin_(origin) {
    // Helpers may ask for the ids, but other kernels' dimensions must not count.
    const std::vector<Token>& scope =
        has_words(kernel.body, {"get_global_id"}) ? kernel.body : file;
    for (const std::string_view d : {"0", "1", "2"}) {
      if (has_words(scope, {"get_global_id", "(", d}) ||
          has_words(scope, {"get_group_id", "(", d})) {
        bounds_.resize(static_cast<std::size_t>(d[0] - '0') + 1);
      }
    }
    for (std::size_t d = 0; d < bounds_.size(); ++d) bounds_[d] = bound_of(d);
    compared_ = bounds_;
    guarded_ = std::ranges::count(bounds_, nullptr) == 0;
    for (const Parameter*& bound : bounds_) {
      const auto spare = std::ranges::find_if(
          kernel.parameters, [&](const Parameter& p) { return is_extent(p) && !variable_of(p); });
      if (bound == nullptr && spare != kernel.parameters.end()) bound = &*spare;
    }
  }

  Draft run() {
    constexpr std::array kLengths{1 << 22, 1024, 128};
    Json size;
    std::vector<std::string> variables;
    for (std::size_t d = 0; d < bounds_.size(); ++d)
      size[variables.emplace_back(variable(d))] = kLengths[bounds_.size() - 1];
    const std::string items = fmt::format("{}", fmt::join(variables, " * "));
    guess("the size {}, with one item per element", size.dump());
    guess("the kernel {} its bounds", guarded_ ? "checks" : "does not check");
    Json args = Json::array();
    for (const Parameter& parameter : kernel_.parameters)
      args.push_back(argument(parameter, items));
    draft_.manifest = {{"name", kernel_.name},
                       {"sizes", Json::array({size})},
                       {"global", variables},
                       {"guarded", guarded_},
                       {"args", args}};
    guessed_["global"] = variables;
    draft_.manifest["guessed"] = std::move(guessed_);
    return std::move(draft_);
  }

 private:
  template <typename... Args>
  void guess(fmt::format_string<Args...> format, Args&&... args) {
    draft_.guesses.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  static bool is_whole(const Parameter& p) {
    return p.kind == Prototype::Kind::scalar && p.type && !p.type->is_real() &&
           p.type->width == 1 && p.type->scalar_bytes >= 4;
  }

  static bool is_extent(const Parameter& p) {
    const std::string name = lowercase(p.name);
    const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
    return is_whole(p) &&
           (std::ranges::any_of(
                std::array{"size", "len", "count", "width", "height", "depth", "rows", "cols"},
                has) ||
            std::ranges::count(
                std::array<std::string_view, 7>{"n", "m", "w", "h", "nx", "ny", "nz"}, name) > 0);
  }

  /// The scalar that the id of dimension `d` is compared with, as in `i < n` or `i >= n`.
  [[nodiscard]] const Parameter* bound_of(std::size_t d) const {
    const std::vector<Token>& body = kernel_.body;
    const auto assignment = find_words(body, {"=", "get_global_id", "(", std::to_string(d), ")"});
    const std::string id = assignment == body.end() ? ")" : assignment[-1].text;
    const auto found = std::ranges::find_if(kernel_.parameters, [&](const Parameter& p) {
      return is_whole(p) &&
             (has_words(body, {id, "<", p.name}) || has_words(body, {id, ">", "=", p.name}));
    });
    return found == kernel_.parameters.end() ? nullptr : &*found;
  }

  [[nodiscard]] std::string variable(std::size_t d) const {
    const auto first =
        static_cast<std::size_t>(std::ranges::find(bounds_, bounds_[d]) - bounds_.begin());
    return bounds_.size() == 1 ? "n" : std::string{'n', "xyz"[bounds_[d] != nullptr ? first : d]};
  }

  [[nodiscard]] std::optional<std::string> variable_of(const Parameter& p) const {
    const auto found = std::ranges::find(bounds_, &p);
    return found == bounds_.end()
               ? std::nullopt
               : std::optional(variable(static_cast<std::size_t>(found - bounds_.begin())));
  }

  [[nodiscard]] bool is_indexed_by_group(const Parameter& p) const {
    const std::vector<Token>& body = kernel_.body;
    const auto assignment = find_words(body, {"=", "get_group_id", "(", "0", ")"});
    return has_words(body, {p.name, "[", "get_group_id", "(", "0", ")", "]"}) ||
           (assignment != body.end() &&
            has_words(body, {p.name, "[", assignment[-1].text, "]", "="}));
  }

  /// How a group's partial result seems to be made.
  [[nodiscard]] const char* combination() const {
    const auto calls = [&](std::string_view name) { return has_words(kernel_.body, {name, "("}); };
    if (has_words(kernel_.body, {"]", "+", "="})) return "sum";
    if (calls("max") || calls("fmax")) return "max";
    return calls("min") || calls("fmin") ? "min" : "sum";
  }

  /// Whether atomics count up in it, as in a histogram or the length of a list.
  [[nodiscard]] bool is_counter(const Parameter& p) const {
    return std::ranges::any_of(std::array{"atomic_inc", "atomic_add", "atom_inc", "atom_add"},
                               [&](std::string_view function) {
                                 return has_words(kernel_.body, {function, "(", p.name}) ||
                                        has_words(kernel_.body, {function, "(", "&", p.name});
                               });
  }

  Json argument(const Parameter& p, const std::string& items) {
    if (!p.type) {
      fail(
          "{}: the argument {} of {} has the type {}, which is no scalar or vector type; write the "
          "manifest by hand",
          origin_, p.name, kernel_.name, quote(p.type_name));
    }
    Json arg = {{"name", p.name}, {"type", p.type->name()}};
    if (p.kind == Prototype::Kind::local) {
      guessed_[p.name] = arg["local"] = "lx * ly * lz";
      guess("{} has an element per item of a group", p.name);
    } else if (p.kind == Prototype::Kind::buffer && is_indexed_by_group(p)) {
      guessed_[p.name] = arg["count"] = "groups";
      arg["check"] = combination();
      guess("{} has a partial {} per group", p.name, combination());
    } else if (p.kind == Prototype::Kind::buffer) {
      arg["count"] = items;
      if (is_counter(p)) arg["fill"] = "zeros";
      guess("{} has {} {}", p.name, items, is_counter(p) ? "zeros" : "random elements");
    } else if (const auto name = variable_of(p); name || is_extent(p)) {
      arg["value"] = name.value_or(variable(0));
      if (std::ranges::count(compared_, &p) == 0) guessed_[p.name] = arg["value"];
      guess("{} is {}", p.name, name.value_or(variable(0)));
    } else {
      arg["value"] = p.type->is_real() ? Json(0.5) : Json(1);
      if (!p.type->is_real()) guessed_[p.name] = arg["value"];
      guess("{} is {}", p.name, arg["value"].dump());
    }
    return arg;
  }

  const Prototype& kernel_;
  const std::string& origin_;
  std::vector<const Parameter*> bounds_{nullptr};  ///< per dimension; null where none was found
  std::vector<const Parameter*> compared_;         ///< those of them that a guard names
  bool guarded_ = false;
  Json guessed_ = Json::object();  ///< what a launch could rest on
  Draft draft_;
};

}  // namespace

Draft draft_manifest(const std::string& source, const std::string& entry,
                     const std::string& origin) {
  const std::vector<Token> tokens = tokenize(source);
  const std::vector<Prototype> kernels = find_kernels(tokens);
  if (kernels.empty())
    fail("{} defines no __kernel function that can be read without a compiler", origin);
  std::vector<std::string> names;
  std::ranges::transform(kernels, std::back_inserter(names), &Prototype::name);
  if (entry.empty() && names.size() > 1)
    fail("{} has several kernels; choose one of {} with --entry", origin, fmt::join(names, ", "));
  const auto found =
      entry.empty() ? kernels.begin() : std::ranges::find(kernels, entry, &Prototype::name);
  if (found == kernels.end())
    fail("{} has no kernel {}; {}", origin, quote(entry), suggest(entry, names));
  return Drafter(tokens, *found, origin).run();
}

}  // namespace ndtune
