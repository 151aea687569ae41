#include "tuner/compiler/clang/item_loops.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ndtune::compiler {
namespace {

/// NVIDIA's compiler wants each access traced to one parameter, so up to this many buffers, each
/// way of sharing gets a loop of its own. More are merged at run time, and then not told apart at
/// all.
constexpr std::size_t kMostSpelledOut = 3;
constexpr std::size_t kMostApart = 12;

std::vector<std::vector<std::size_t>> ways_of_sharing(std::size_t buffers) {
  if (buffers == 2) return {{0, 1}, {1, 1}};
  if (buffers == 3) return {{0, 1, 2}, {1, 1, 2}, {2, 1, 2}, {0, 2, 2}, {2, 2, 2}};
  return {std::vector<std::size_t>(buffers)};
}

}  // namespace

ItemLoops::ItemLoops(std::vector<Parameter> parameters) : parameters_(std::move(parameters)) {
  for (const Parameter& parameter : parameters_) {
    if (parameter.is_global) buffers_.push_back(&parameter);
  }
  std::ranges::stable_partition(buffers_, &Parameter::is_const);
  if (std::ranges::any_of(parameters_, &Parameter::may_alias) || buffers_.size() > kMostApart)
    buffers_.clear();
}

bool ItemLoops::tells_apart(const std::string& name) const {
  return std::ranges::find(buffers_, name, &Parameter::name) != buffers_.end();
}

std::vector<std::pair<std::size_t, std::size_t>> ItemLoops::pairs() const {
  std::vector<std::pair<std::size_t, std::size_t>> all;
  for (std::size_t a = 0; a < buffers_.size(); ++a) {
    for (std::size_t b = a + 1; b < buffers_.size(); ++b) all.emplace_back(a, b);
  }
  return all;
}

std::string ItemLoops::call(const std::vector<std::string>& pointers) const {
  std::string text = "ndtune_item(ndtune_turn";
  for (const Parameter& parameter : parameters_) {
    const auto i =
        static_cast<std::size_t>(std::ranges::find(buffers_, &parameter) - buffers_.begin());
    text += ", " + (i < buffers_.size() ? pointers[i] : parameter.name);
  }
  return text + ");";
}

std::string ItemLoops::call(const Sharing& sharing) const {
  std::vector<std::string> pointers;
  pointers.reserve(sharing.size());
  for (const std::size_t used : sharing)
    pointers.push_back((used == pointers.size() ? "" : "(__global void*)") + buffers_[used]->name);
  return call(pointers);
}

std::vector<std::string> ItemLoops::merged_pointers() const {
  std::vector<std::string> pointers;
  for (std::size_t a = 0; a < buffers_.size(); ++a) {
    std::string& pointer = pointers.emplace_back(buffers_[a]->name);
    for (std::size_t b = a + 1; b < buffers_.size(); ++b)
      pointer = fmt::format("ndtune_merge({}, {})", pointer, buffers_[b]->name);
  }
  return pointers;
}

std::string ItemLoops::text() const {
  // A bit for each pair that is one buffer.
  const bool spelled_out = buffers_.size() <= kMostSpelledOut;
  std::string bits = "0";
  for (int bit = 0; const auto& [a, b] : pairs()) {
    bits += fmt::format(" | ndtune_same({}, {}) << {}", buffers_[a]->name, buffers_[b]->name,
                        spelled_out ? bit++ : 0);
  }
  Sharing apart(buffers_.size());
  std::iota(apart.begin(), apart.end(), 0);
  std::string text = fmt::format(
      "  const int ndtune_shared = ndtune_hidden({});\n"
      "  if (ndtune_shared == 0 && ndtune_inside(NDTUNE_TURNS - 1)) {{\n    NDTUNE_EACH_TURN {}\n  "
      "}}",
      bits, call(apart));
  const auto add = [&](const std::string& head, const std::string& statement) {
    text += fmt::format(" else {}{{\n    NDTUNE_EACH_TURN_INSIDE {}\n  }}", head, statement);
  };
  if (!spelled_out) {
    add("", call(merged_pointers()));
    return text + "\n";
  }
  for (const Sharing& way : ways_of_sharing(buffers_.size())) {
    int wanted = 0;
    for (int bit = 0; const auto& [a, b] : pairs()) wanted |= (way[a] == way[b] ? 1 : 0) << bit++;
    add(fmt::format("if (ndtune_shared == {}) ", wanted), call(way));
  }
  return text + "\n";
}

}  // namespace ndtune::compiler
