#include "tuner/compiler/group_hints.h"

#include <algorithm>
#include <bit>

#include "tuner/base/error.h"
#include "tuner/model/groups.h"
#include "tuner/model/launch.h"

namespace ndtune::compiler {
namespace {

/// An array shorter than this that no plain id indexes holds a value per warp, or a table.
constexpr std::int64_t kShortestTile = 32;

std::int64_t power_below(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(value)));
}

std::int64_t power_above(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

/// The operands of a sum, such as a tile and its halo, or else the whole text.
std::vector<std::string> terms_of(std::string_view text) {
  std::vector<std::string> terms(1);
  int depth = 0;
  for (const char c : text) {
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (c == '+' && depth == 0) {
      terms.emplace_back();
    } else {
      terms.back() += c;
    }
  }
  return terms;
}

/// The dimension whose local id the subscript is, and nothing else.
std::optional<std::size_t> plain_id(const Subscript& subscript) {
  for (std::size_t d = 0; d < 3; ++d) {
    if (subscript.index.sole_symbol() == id_symbol(Id::local, d)) return d;
  }
  return std::nullopt;
}

/// Calls `visit` with each subscript of a fixed `__local` array, and the length that it indexes.
template <typename Visit>
void for_each_subscript(const KernelFacts& kernel, Visit visit) {
  for (const LocalArray& array : kernel.local_arrays) {
    for (const Access& access : kernel.accesses) {
      if (access.base != array.name) continue;
      for (std::size_t i = 0; i < std::min(access.subscripts.size(), array.lengths.size()); ++i)
        visit(access, access.subscripts[i], array.lengths[i]);
    }
  }
}

class HintReader {
 public:
  HintReader(const Manifest& manifest, const KernelFacts& kernel)
      : manifest_(manifest),
        kernel_(kernel),
        variables_(manifest.variables()),
        bindings_(bind_variables(manifest, manifest.sizes.front(), manifest.reference.params)) {
    for (const LocalArray& array : kernel.local_arrays) {
      for (const Constant& length : array.lengths) {
        follows_settings_ =
            follows_settings_ ||
            Expression::parse(as_expression(length, variables_), variables_).uses() != 0;
      }
    }
    for_each_subscript(
        kernel, [&](const Access& access, const Subscript& subscript, const Constant& length) {
          read_subscript(subscript, largest_term(length), access.subscripts.size() > 1);
        });
    for (const Polynomial& comparison : kernel.comparisons) read_comparison(comparison);
  }

  void describe(GroupUse& use) const {
    const Extent common = common_group(manifest_.dimensions());
    Extent exact{1, 1, 1};
    Extent rounded{1, 1, 1};
    bool sized = false;
    bool exact_first = false;
    for (std::size_t d = 0; d < manifest_.dimensions(); ++d) {
      const std::int64_t length = plain_[d] != 0 ? plain_[d] : other_[d];
      sized = sized || length != 0;
      exact[d] = length != 0 ? length : share_of_flat(d);
      if (exact[d] == 0) exact[d] = least_[d] > 1 || !sized ? common[d] : 1;
      rounded[d] = std::max(power_below(exact[d]), power_above(least_[d]));
      // A little over a power of two is padding or a halo.
      const std::int64_t excess = exact[d] - rounded[d];
      exact_first =
          exact_first || (plain_[d] != 0 && excess > std::min<std::int64_t>(8, rounded[d] / 4));
    }
    sized = sized || flat_ != 0;
    if ((!sized && rounded == common) || volume(rounded) > kLargestPortableGroup) return;
    use.likely = {rounded};
    if (exact != rounded && plain_[0] != 0)
      use.likely.insert(exact_first ? use.likely.begin() : use.likely.end(), exact);
    use.bounded = sized && !follows_settings_ && (plain_[0] != 0 || least_[0] == 1);
  }

 private:
  /// With the first size and the default params.
  [[nodiscard]] std::int64_t value_of(const Expression& expression) const {
    return expression.evaluate(bindings_).value_or(0);
  }

  [[nodiscard]] std::int64_t largest_term(const Constant& length) const {
    std::string text = as_expression(length, variables_);
    if (text.starts_with('(') && text.rfind('(') == 0 && text.ends_with(')'))
      text = text.substr(1, text.size() - 2);
    std::int64_t largest = 0;
    try {
      for (const std::string& term : terms_of(text))
        largest = std::max(largest, value_of(Expression::parse(term, variables_)));
    } catch (const InputError&) {
      largest = length.value;
    }
    return largest <= kLargestGroup ? largest : 0;
  }

  void read_subscript(const Subscript& subscript, std::int64_t length, bool in_grid) {
    if (subscript.local_ids == 0 || length == 0) return;
    const auto d = static_cast<std::size_t>(std::countr_zero(subscript.local_ids));
    if (!std::has_single_bit(subscript.local_ids)) {
      flat_ = std::max(flat_, length);
    } else if (plain_id(subscript)) {
      plain_[d] = plain_[d] == 0 ? length : std::min(plain_[d], length);
    } else if (in_grid || length >= kShortestTile) {
      const bool doubled = subscript.index.factor_of(id_symbol(Id::local, d)) == 2;
      other_[d] = std::max(other_[d], length / (doubled ? 2 : 1));
    }
  }

  /// `id < bound` or `id >= bound`, where the bound is a constant, a param or a scalar argument.
  void read_comparison(const Polynomial& comparison) {
    for (std::size_t d = 0; d < 3; ++d) {
      const Polynomial bound = comparison + Polynomial::symbol(id_symbol(Id::local, d)) + 1;
      const std::int64_t least = bound.constant().value_or(value_named(bound.sole_symbol()));
      if (least <= kLargestGroup) least_[d] = std::max(least_[d], least);
    }
  }

  [[nodiscard]] std::int64_t value_named(const std::string& name) const {
    const auto position = static_cast<std::size_t>(
        std::ranges::find(kernel_.parameters, name, &Parameter::name) - kernel_.parameters.begin());
    if (position == kernel_.parameters.size()) {
      const auto variable = std::ranges::find(variables_, name);
      return variable == variables_.end()
                 ? 0
                 : bindings_[static_cast<std::size_t>(variable - variables_.begin())];
    }
    const std::vector<std::size_t>& args = manifest_.stages.front().args;
    const auto* scalar =
        position < args.size() ? std::get_if<ScalarArg>(&manifest_.args[args[position]]) : nullptr;
    const auto* expression =
        scalar == nullptr ? nullptr : std::get_if<Expression>(scalar->value.data());
    return expression != nullptr ? value_of(*expression) : 0;
  }

  /// A tile that is indexed as one row is taken to be square, or twice as wide as high.
  [[nodiscard]] std::int64_t share_of_flat(std::size_t d) const {
    if (flat_ == 0) return 0;
    const auto bits =
        static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(flat_)) - 1);
    const std::size_t dimensions = manifest_.dimensions();
    return std::int64_t{1} << ((bits + dimensions - 1 - d) / dimensions);
  }

  const Manifest& manifest_;
  const KernelFacts& kernel_;
  const std::vector<std::string> variables_;
  const Bindings bindings_;
  Extent plain_{};         ///< the shortest length that each id indexes by itself
  Extent other_{};         ///< the longest that it indexes otherwise
  std::int64_t flat_ = 0;  ///< the longest that several ids index together
  Extent least_{1, 1, 1};
  bool follows_settings_ = false;
};

}  // namespace

void guess_groups(const Manifest& manifest, const KernelFacts& kernel, GroupUse& use) {
  HintReader(manifest, kernel).describe(use);
}

std::vector<std::string> local_array_bounds(const Manifest& manifest, const KernelFacts& kernel) {
  std::vector<std::string> bounds;
  for_each_subscript(
      kernel, [&](const Access& access, const Subscript& subscript, const Constant& length) {
        const auto d = plain_id(subscript);
        if (d && access.always && access.kind != Access::Kind::read)
          bounds.push_back(
              fmt::format("l{} <= ({})", "xyz"[*d], as_expression(length, manifest.variables())));
      });
  return bounds;
}

std::string as_expression(const Constant& constant, const std::vector<std::string>& variables) {
  try {
    Expression::parse(constant.text, variables);
    return constant.text;
  } catch (const InputError&) {
    return std::to_string(constant.value);
  }
}

}  // namespace ndtune::compiler
