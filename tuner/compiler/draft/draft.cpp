#include "tuner/compiler/draft/draft.h"

#include <algorithm>
#include <numeric>

#include "tuner/base/error.h"
#include "tuner/compiler/draft/geometry.h"
#include "tuner/compiler/draft/layout.h"
#include "tuner/model/groups.h"

namespace ndtune {
namespace {

using compiler::Access;
using compiler::Id;
using compiler::id_symbol;
using compiler::Parameter;
using compiler::Polynomial;
using compiler::Substitution;
using Values = std::vector<std::int64_t>;

/// By the degree of the work in the size, a length at which a launch takes milliseconds.
constexpr std::array<std::int64_t, 5> kLengths{1 << 22, 1024, 512, 64, 16};
/// The length is halved until no buffer has more elements than this, and it gives three dimensions
/// no more items.
constexpr double kMostElements = 1 << 24;
constexpr std::int64_t kLongestCube = 128;
constexpr std::int64_t kShortestLength = 16;

std::string maximum_of(const std::vector<Polynomial>& counts) {
  std::string text;
  for (const Polynomial& count : counts)
    text = text.empty() ? count.text() : fmt::format("max({}, {})", text, count.text());
  return text;
}

Json number_or_text(const std::string& text) {
  const auto number = parse_integer(text);
  return number ? Json(*number) : Json(text);
}

class Drafter {
 public:
  Drafter(compiler::CompletedKernel kernel, const std::string& origin)
      : kernel_(std::move(kernel)),
        origin_(origin),
        geometry_(read_geometry(kernel_)),
        values_(geometry_.values) {
    for (const Parameter& parameter : kernel_.facts.parameters) {
      if (parameter.kind == Parameter::Kind::value) values_.try_emplace(parameter.name, 1);
    }
    for (const auto& dimension : geometry_.dimensions) items_ = items_ * dimension.items;
    for (const Parameter& parameter : kernel_.facts.parameters) {
      if (parameter.kind == Parameter::Kind::buffer) counts_[parameter.name] = counts_of(parameter);
    }
    find_work_per_item();
  }

  Draft run() {
    Json& manifest = draft_.manifest = {{"name", kernel_.facts.name}};
    for (const std::string& type : kernel_.types) {
      manifest["options"] = trim(fmt::format("{} -D{}=float", manifest.value("options", ""), type));
      guess("{} is float", type);
    }
    manifest["sizes"] = Json::array({size()});
    guess("the size {}, with one item per element", manifest["sizes"][0].dump());
    for (const auto& [name, macro] : kernel_.macros) {
      if (!values_.contains(name)) manifest["params"][name] = param_values(name, macro);
    }
    for (const auto& dimension : geometry_.dimensions) {
      const std::string divisor = per_item_.empty() ? dimension.per_item.text() : per_item_;
      const std::string items = dimension.items.text();
      manifest["global"].push_back(
          divisor == "1" ? items : fmt::format("ceil_div({}, {})", items, divisor));
    }
    for (const auto& dimension : geometry_.dimensions) {
      if (geometry_.is_tied()) manifest["local"].push_back(number_or_text(dimension.local.text()));
    }
    if (!per_item_.empty())
      manifest["constraints"] = {fmt::format("{} % {} == 0", items_.text(), per_item_)};
    manifest["guarded"] = geometry_.guarded;
    guess("the kernel {} its bounds", geometry_.guarded ? "checks" : "does not check");
    manifest["args"] = Json::array();
    for (const Parameter& parameter : kernel_.facts.parameters)
      manifest["args"].push_back(argument(parameter));
    guessed_["global"] = manifest["global"];
    manifest["guessed"] = std::move(guessed_);
    return std::move(draft_);
  }

 private:
  template <typename... Args>
  void guess(fmt::format_string<Args...> format, Args&&... args) {
    draft_.guesses.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  [[nodiscard]] bool sets_local_size(const std::string& macro) const {
    return std::ranges::count(geometry_.dimensions, Polynomial::symbol(macro),
                              &compiler::Geometry::Dimension::local) > 0;
  }

  /// For a macro that sets the local size. Every device allows the first.
  [[nodiscard]] Values group_lengths() const {
    return geometry_.dimensions.size() == 1 ? Values{64, 32, 128, 256} : Values{8, 4, 16, 32};
  }

  [[nodiscard]] std::vector<Access> accesses_of(const Parameter& parameter) const {
    std::vector<Access> found;
    std::ranges::copy_if(geometry_.accesses, std::back_inserter(found),
                         [&](const Access& access) { return access.base == parameter.name; });
    return found;
  }

  /// The greatest value of each id, and of the elements of buffers that hold indices. Only a
  /// `__local` buffer's count may follow the local size.
  [[nodiscard]] Substitution largest_values(bool by_local_size) const {
    Substitution largest;
    for (std::size_t d = 0; d < 3; ++d) {
      const bool used = d < geometry_.dimensions.size();
      const Polynomial items = used ? geometry_.dimensions[d].items : 1;
      const Polynomial tied = used ? geometry_.dimensions[d].local : 1;
      const Polynomial local = by_local_size ? Polynomial::symbol(std::string{'l', "xyz"[d]})
                               : tied != 0   ? tied
                                             : kLargestPortableGroup;
      for (const auto& [id, count, length] : {std::tuple(Id::global, Id::global_size, items),
                                              std::tuple(Id::group, Id::groups, items),
                                              std::tuple(Id::local, Id::local_size, local)}) {
        largest[id_symbol(id, d)] = length - 1;
        largest[id_symbol(count, d)] = length;
      }
    }
    for (const Parameter& parameter : kernel_.facts.parameters) {
      if (holds_indices(parameter)) largest[parameter.name] = first_variable() - 1;
      if (parameter.element == "uchar") largest[parameter.name] = UINT8_MAX;
      if (parameter.element == "ushort") largest[parameter.name] = UINT16_MAX;
    }
    return largest;
  }

  [[nodiscard]] Polynomial first_variable() const {
    return Polynomial::symbol(geometry_.variables.front());
  }

  [[nodiscard]] bool holds_indices(const Parameter& parameter) const {
    const ElementType type = layout_of(parameter).type;
    return geometry_.index_buffers.contains(parameter.name) && !type.is_real() &&
           type.scalar_bytes >= 4;
  }

  /// The elements that an access needs. `certain` is cleared if that rests on a scalar's guess.
  std::optional<Polynomial> count_for(Access access, const Substitution& largest,
                                      bool& certain) const {
    const auto resolve = [&](Polynomial& polynomial) {
      for (const std::string& name : polynomial.symbols())
        certain = certain && (!values_.contains(name) || geometry_.values.contains(name));
      polynomial = substitute(polynomial, values_);
    };
    resolve(access.index);
    std::ranges::for_each(access.conditions, resolve);
    const auto index = largest_index(access, largest);
    return index ? std::optional(*index + 1) : std::nullopt;
  }

  /// An element for each item is the least that a buffer gets whose indices cannot all be read.
  [[nodiscard]] std::vector<Polynomial> counts_of(const Parameter& parameter) const {
    const Substitution largest = largest_values(false);
    std::vector<Polynomial> counts;
    bool certain = true;
    for (const Access& access : accesses_of(parameter)) {
      const auto count = count_for(access, largest, certain);
      certain = certain && count;
      if (count) counts.push_back(*count);
    }
    if (!certain || compiler::greatest_of(counts).empty()) counts.push_back(items_);
    // Launches with each local size must have the same buffers.
    Substitution longest;
    for (const auto& [name, macro] : kernel_.macros) {
      if (sets_local_size(name))
        longest[name] = std::max(macro.value, std::ranges::max(group_lengths()));
    }
    for (Polynomial& count : counts)
      count = substitute(count, longest) * layout_of(parameter).per_element;
    return compiler::greatest_of(counts);
  }

  /// If a macro multiplies the items in every count, it is the work per item. The size is then the
  /// number of elements, so that launches with each value of it can be compared.
  void find_work_per_item() {
    const std::string size = items_.sole_symbol();
    for (const auto& [name, macro] : kernel_.macros) {
      const std::vector wanted{Polynomial::symbol(name) * items_};
      if (size.empty() || counts_.empty() || !geometry_.values.empty() ||
          !std::ranges::all_of(counts_, [&](const auto& c) { return c.second == wanted; }))
        continue;
      per_item_ = name;
      for (auto& [buffer, counts] : counts_) counts = {items_};
    }
  }

  Json param_values(const std::string& name, const compiler::OpenMacro& macro) {
    const bool tied = sets_local_size(name);
    const bool shares_work =
        name == per_item_ || std::ranges::count(geometry_.dimensions, Polynomial::symbol(name),
                                                &compiler::Geometry::Dimension::per_item) > 0;
    Values values = shares_work ? Values{1, 2, 4, 8} : tied ? group_lengths() : Values{macro.value};
    if (macro.has_default) {
      std::erase(values, macro.value);
      values.insert(values.begin(), macro.value);
    }
    if (tied || shares_work) {
      guess("{} is the {}", name, tied ? "local size" : "work per item");
    } else if (!macro.has_default) {
      guess("{} is {}", name, macro.value);
    }
    return values;
  }

  [[nodiscard]] Json size() const {
    const std::size_t degree = items_.degree() + geometry_.loops;
    std::int64_t length = kLengths[std::min(degree, kLengths.size()) - 1];
    if (items_.degree() >= 3) length = std::min(length, kLongestCube);
    Substitution macros;
    for (const auto& [name, macro] : kernel_.macros) {
      if (!values_.contains(name)) macros[name] = macro.value;
    }
    for (const auto& [buffer, counts] : counts_) {
      for (const Polynomial& count : counts) {
        while (length > kShortestLength &&
               sample(substitute(count, macros), static_cast<double>(length)) > kMostElements)
          length /= 2;
      }
    }
    std::int64_t step = 1;
    for (const auto& dimension : geometry_.dimensions)
      step = std::lcm(
          step, std::max<std::int64_t>(substitute(dimension.local, macros).constant_term(), 1));
    Json lengths;
    for (const std::string& variable : geometry_.variables)
      lengths[variable] = (length + step - 1) / step * step;
    return lengths;
  }

  /// How a group's partial result seems to be made.
  [[nodiscard]] const char* combination() const {
    const auto calls = [&](const char* name) { return kernel_.facts.calls.contains(name); };
    if (std::ranges::count(geometry_.accesses, Access::Kind::add, &Access::kind) > 0) return "sum";
    if (calls("max") || calls("fmax")) return "max";
    return calls("min") || calls("fmin") ? "min" : "sum";
  }

  [[nodiscard]] bool holds_partials(const Parameter& parameter) const {
    const std::vector<Access> accesses = accesses_of(parameter);
    return parameter.written && !accesses.empty() &&
           std::ranges::all_of(accesses, [](const Access& access) {
             const std::set<std::string> symbols = access.index.symbols();
             return access.index.factor_of(id_symbol(Id::group, 0)) == 1 &&
                    access.index.constant_term() == 0 &&
                    std::ranges::all_of(symbols, [](const std::string& symbol) {
                      return symbol.starts_with("@w") || symbol.starts_with("@W");
                    });
           });
  }

  void describe_buffer(const Parameter& parameter, Json& arg) {
    const std::string& name = parameter.name;
    if (holds_partials(parameter)) {
      guessed_[name] = arg["count"] = "groups";
      arg["check"] = combination();
      guess("{} has a partial {} per group", name, combination());
      return;
    }
    const std::string count = maximum_of(counts_.at(name));
    arg["count"] = number_or_text(count);
    // Atomics count up in a histogram, or in the length of a list.
    if (layout_of(parameter).opaque ||
        std::ranges::count(accesses_of(parameter), Access::Kind::atomic_add, &Access::kind) > 0) {
      arg["fill"] = "zeros";
      guess("{} has {} zeros", name, count);
    } else if (holds_indices(parameter)) {
      arg["fill"]["range"] = {0, (first_variable() - 1).text()};
      guess("{} has {} random indices below {}", name, count, first_variable().text());
    } else {
      guess("{} has {} random elements", name, count);
    }
  }

  void describe_local(const Parameter& parameter, Json& arg) {
    const Polynomial group =
        Polynomial::symbol("lx") * Polynomial::symbol("ly") * Polynomial::symbol("lz");
    std::vector counts{group};
    bool certain = true;
    for (const Access& access : accesses_of(parameter)) {
      // A loop that follows the local size or drops items, as a tree does, stays within the group.
      const bool in_tree = std::ranges::any_of(access.conditions, [](const Polynomial& condition) {
        const std::set<std::string> symbols = condition.symbols();
        return symbols.contains(id_symbol(Id::local_size, 0)) ||
               (condition.factor_of(id_symbol(Id::local, 0)) == -1 &&
                std::ranges::any_of(symbols, [](const std::string& symbol) {
                  return symbol.starts_with(compiler::kCounterMark);
                }));
      });
      if (const auto count =
              in_tree ? std::nullopt : count_for(access, largest_values(true), certain))
        counts.push_back(*count);
    }
    for (Polynomial& count : counts) count = count * layout_of(parameter).per_element;
    const std::string count = maximum_of(compiler::greatest_of(counts));
    guessed_[parameter.name] = arg["local"] = count;
    guess("{} has {} elements for a group", parameter.name, count);
  }

  void describe_value(const Parameter& parameter, const ElementType& type, Json& arg) {
    const std::string& name = parameter.name;
    const auto variable = geometry_.values.find(name);
    arg["value"] = variable != geometry_.values.end() ? Json(variable->second.text())
                   : type.is_real()                   ? Json(0.5)
                                                      : Json(1);
    if (!type.is_real() && !geometry_.proven.contains(name)) guessed_[name] = arg["value"];
    guess("{} is {}", name,
          arg["value"].is_string() ? arg["value"].get<std::string>() : arg["value"].dump());
  }

  Json argument(const Parameter& parameter) {
    const bool is_struct = parameter.kind == Parameter::Kind::value && parameter.element.empty();
    const auto packed = is_struct ? struct_as_vector(parameter) : std::nullopt;
    if (parameter.kind > Parameter::Kind::local || (is_struct && !packed)) {
      fail("{}: the argument {} has the type {}{}, which ndtune cannot supply, {}", origin_,
           parameter.name, quote(parameter.type_name),
           is_struct ? fmt::format(" of {} bytes, the size of no vector", parameter.bytes) : "",
           kernel_.facts.place.text());
    }
    const ElementType type = layout_of(parameter).type;
    Json arg = {{"name", parameter.name}, {"type", type.name()}};
    if (packed) {
      arg.update(*packed);
      guessed_[parameter.name] = arg["value"];
      guess("{} is a struct whose members are 1 or 0.5", parameter.name);
      return arg;
    }
    if (parameter.kind == Parameter::Kind::buffer) describe_buffer(parameter, arg);
    if (parameter.kind == Parameter::Kind::local) describe_local(parameter, arg);
    if (parameter.kind == Parameter::Kind::value) describe_value(parameter, type, arg);
    return arg;
  }

  const compiler::CompletedKernel kernel_;
  const std::string& origin_;
  const compiler::Geometry geometry_;
  Substitution values_;  ///< of every scalar, and of each macro that is a size
  Polynomial items_ = 1;
  std::map<std::string, std::vector<Polynomial>>
      counts_;                     ///< of each buffer: the greatest of these
  std::string per_item_;           ///< the macro that sets the work per item
  Json guessed_ = Json::object();  ///< what a launch could rest on
  Draft draft_;
};

}  // namespace

Draft draft_manifest(const std::string& source, const std::string& options,
                     const std::string& entry, const std::string& origin) {
  return Drafter(compiler::complete_kernel(source, options, entry, origin), origin).run();
}

}  // namespace ndtune
