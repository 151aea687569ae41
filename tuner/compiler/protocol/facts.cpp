#include "tuner/compiler/protocol/facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tuner/base/text.h"

namespace ndtune::compiler {

bool TextFacts::may_use(const std::string& name) const {
  // `##` can build the name from an identifier that begins it.
  for (std::size_t length = pastes ? 1 : name.size(); length <= name.size(); ++length) {
    if (identifiers.contains(name.substr(0, length))) return true;
  }
  return false;
}

bool TextFacts::mentions_groups() const {
  return std::ranges::any_of(
             std::array{"barrier", "get_local_", "_group", "enqueued_local", "__asm"},
             [&](std::string_view part) { return mentions(part); }) ||
         may_use("local") || may_use("__local") || may_use("asm");
}

bool TextFacts::mentions(std::string_view part) const {
  return std::ranges::any_of(
      identifiers, [&](const std::string& name) { return name.find(part) != std::string::npos; });
}

bool is_reserved(std::string_view name) {
  return std::ranges::any_of(std::array{"__", "cl_", "CL_", "FP_FAST_", "POCL_"},
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

Polynomial with_global_id(const Polynomial& index, std::size_t dimension,
                          const Polynomial& length) {
  const std::string local = id_symbol(Id::local, dimension);
  const std::string group = id_symbol(Id::group, dimension);
  if (!index.has(local) || !index.has(group)) return index;
  const Polynomial merged = index.with(local, Polynomial::symbol(id_symbol(Id::global, dimension)) -
                                                  Polynomial::symbol(group) * length);
  return merged.has(group) ? index : merged;
}

std::string Place::text() const {
  return fmt::format("{}at line {}{}", function.empty() ? "" : "in " + function + " ", line,
                     file.empty() ? "" : " of " + file);
}

std::string Hazard::text() const {
  if (kind == Kind::state) {
    return "its program has a variable of its own, which a second program would not share, " +
           place.text();
  }
  const char* effect = kind == Kind::group   ? "depends on its group"
                       : kind == Kind::order ? "may depend on the order of its items"
                                             : "cannot be analysed";
  return fmt::format("it {}: it uses {}, {}", effect, cause, place.text());
}

bool KernelFacts::is_buffer(const std::string& base) const {
  const auto found = std::ranges::find(parameters, base, &Parameter::name);
  return found != parameters.end() && found->kind == Parameter::Kind::buffer;
}

const KernelFacts* Analysis::find(const std::string& entry) const {
  const auto found = std::ranges::find(kernels, entry, &KernelFacts::name);
  return found == kernels.end() ? nullptr : &*found;
}

std::string Analysis::explain_error(bool quoting) const {
  // Clang puts whatever it takes from the source in single quotes.
  std::vector<std::string_view> parts = split(error, '\'');
  for (std::size_t i = 1; !quoting && i < parts.size(); i += 2) parts[i] = "...";
  return fmt::format("Clang cannot read it{}: {}",
                     error_place.line == 0 ? "" : ", " + error_place.text(), fmt::join(parts, "'"));
}

}  // namespace ndtune::compiler
