#include "tuner/model/group_hints.h"

#include <algorithm>
#include <bit>
#include <map>

#include "tuner/base/error.h"
#include "tuner/model/groups.h"
#include "tuner/model/launch.h"
#include "tuner/model/prototype.h"
#include "tuner/model/rewriter.h"
#include "tuner/model/source_facts.h"

namespace ndtune {
namespace {

using Tokens = std::span<const Token>;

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

/// How an expression depends on the local ids.
struct IdUse {
  unsigned dimensions = 0;  ///< one bit each
  bool plain = false;       ///< it is one id, and nothing else
};

class HintReader {
 public:
  HintReader(const Manifest& manifest, const SourceFacts& facts, const Prototype& kernel)
      : manifest_(manifest),
        facts_(facts),
        kernel_(kernel),
        body_(kernel.body.begin(),
              kernel.body.begin() + std::min(std::ssize(kernel.body), kMostTokens)) {
    for (std::size_t i = 1; i + 2 < body_.size(); ++i) {
      const std::string& word = body_[i].text;
      if (word == "__local" || word == "local") {
        i = read_declaration(i);
      } else if (arrays_.contains(word)) {
        read_access(i);
      } else if (body_[i + 1].text == "=" && body_[i + 2].text != "=") {
        const IdUse use = id_use(between(i + 2, end_of_value(i + 2)));
        // A loop that starts at an id covers an array with any group.
        const bool counts = body_[i - 1].text == "(" || (i > 2 && body_[i - 3].text == "for");
        if (use.dimensions != 0 && !counts) {
          ids_.try_emplace(word, use);
        } else {
          ids_.erase(word);
        }
      } else if (word == "<" || word == ">") {
        read_comparison(i);
      }
    }
  }

  void describe(GroupUse& use) const {
    use.fixed_arrays = use.fixed_arrays || !arrays_.empty();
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
  /// The start of a longer body says enough, and keeps the time for any text short.
  static constexpr std::ptrdiff_t kMostTokens = 8192;
  /// An array shorter than this that no plain id indexes holds a value per warp, or a table.
  static constexpr std::int64_t kShortestTile = 32;

  [[nodiscard]] Tokens between(std::size_t first, std::size_t end) const {
    end = std::min(end, body_.size());
    return Tokens(body_).subspan(std::min(first, end), end - std::min(first, end));
  }

  [[nodiscard]] std::size_t end_of_value(std::size_t i) const {
    constexpr std::size_t kLongest = 64;
    const std::size_t limit = std::min(i + kLongest, body_.size());
    for (int depth = 0; i < limit; ++i) {
      const std::string& word = body_[i].text;
      depth += word == "(" ? 1 : word == ")" ? -1 : 0;
      if (depth < 0 || word == ";" || (depth == 0 && word == ",")) break;
    }
    return i;
  }

  [[nodiscard]] IdUse id_use(Tokens tokens) const {
    IdUse use;
    std::size_t operands = 0;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const std::string& word = tokens[i].text;
      if (word == "[") return {};  // a loaded value
      if (word == "(" || word == ")" || word == "size_t" || ElementType::parse(word)) continue;
      ++operands;
      if (const auto known = ids_.find(word); known != ids_.end()) {
        use = {use.dimensions | known->second.dimensions, known->second.plain};
      } else if (word == "get_local_id" && i + 2 < tokens.size()) {
        const std::int64_t d = parse_integer(tokens[i += 2].text).value_or(0);
        use = {use.dimensions | 1U << std::clamp<std::int64_t>(d, 0, 2), true};
      }
    }
    use.plain = use.plain && operands == 1;
    return use;
  }

  /// The largest term, with the first size and the default params, or 0 if it is no constant.
  std::int64_t length_of(Tokens tokens) {
    const std::vector<std::string> kept = manifest_.variables();
    std::string text = facts_.expand(tokens, kept, fuel_);
    if (text.starts_with('(') && text.rfind('(') == 0 && text.ends_with(')'))
      text = text.substr(1, text.size() - 2);
    std::int64_t largest = 0;
    try {
      for (const std::string& term : terms_of(text)) {
        const Expression expression = Expression::parse(term, kept);
        follows_settings_ = follows_settings_ || expression.uses() != 0;
        largest = std::max(largest, value_of(expression));
      }
    } catch (const InputError&) {
      return 0;
    }
    return largest <= kLargestGroup ? largest : 0;
  }

  [[nodiscard]] std::int64_t value_of(const Expression& expression) const {
    return expression
        .evaluate(bind_variables(manifest_, manifest_.sizes.front(), manifest_.reference.params))
        .value_or(0);
  }

  /// Returns its last token.
  std::size_t read_declaration(std::size_t i) {
    for (; i + 1 < body_.size(); ++i) {
      const std::string& word = body_[i].text;
      if (word == ";" || word == "*" || word == "=") break;
      if (body_[i + 1].text != "[" || body_[i].kind != Token::Kind::identifier) continue;
      std::vector<std::int64_t>& lengths = arrays_[word];
      for (const Tokens length : subscripts(body_, i)) lengths.push_back(length_of(length));
    }
    return i;
  }

  void read_access(std::size_t name) {
    const std::vector<std::int64_t>& lengths = arrays_.at(body_[name].text);
    const std::vector<Tokens> indices = subscripts(body_, name);
    for (std::size_t j = 0; j < std::min(indices.size(), lengths.size()); ++j) {
      const IdUse use = id_use(indices[j]);
      if (use.dimensions == 0 || lengths[j] == 0) continue;
      const auto d = static_cast<std::size_t>(std::countr_zero(use.dimensions));
      const bool doubled = indices[j].size() > 2 && indices[j][1].text == "*" &&
                           (indices[j][0].text == "2" || indices[j][2].text == "2");
      if (!std::has_single_bit(use.dimensions)) {
        flat_ = std::max(flat_, lengths[j]);
      } else if (use.plain) {
        plain_[d] = plain_[d] == 0 ? lengths[j] : std::min(plain_[d], lengths[j]);
      } else if (lengths.size() > 1 || lengths[j] >= kShortestTile) {
        other_[d] = std::max(other_[d], lengths[j] / (doubled ? 2 : 1));
      }
    }
  }

  /// `id < bound` or `id >= bound`, where the bound is a constant or a scalar argument.
  void read_comparison(std::size_t sign) {
    const std::size_t bound = sign + (body_[sign].text == ">" ? 2 : 1);
    const IdUse use =
        id_use(between(body_[sign - 1].text == ")" && sign >= 4 ? sign - 4 : sign - 1, sign));
    if (!use.plain || bound + 1 >= body_.size() ||
        (bound > sign + 1 && body_[sign + 1].text != "=") ||
        (body_[bound + 1].text != ")" && body_[bound + 1].text != "&" &&
         body_[bound + 1].text != "|"))
      return;
    const auto parameter =
        std::ranges::find(kernel_.parameters, body_[bound].text, &Prototype::Parameter::name);
    const std::int64_t least = parameter == kernel_.parameters.end()
                                   ? length_of(between(bound, bound + 1))
                                   : scalar_at(parameter - kernel_.parameters.begin());
    std::int64_t& known = least_[static_cast<std::size_t>(std::countr_zero(use.dimensions))];
    if (least <= kLargestGroup) known = std::max(known, least);
  }

  [[nodiscard]] std::int64_t scalar_at(std::ptrdiff_t position) const {
    const std::vector<std::size_t>& args = manifest_.stages.front().args;
    if (position >= std::ssize(args)) return 0;
    const auto* scalar =
        std::get_if<ScalarArg>(&manifest_.args[args[static_cast<std::size_t>(position)]]);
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
  const SourceFacts& facts_;
  const Prototype& kernel_;
  const std::vector<Token> body_;
  int fuel_ = 256;  ///< each macro that is looked up takes a pass over the source
  std::map<std::string, IdUse> ids_;
  std::map<std::string, std::vector<std::int64_t>> arrays_;  ///< lengths; 0 where unknown
  Extent plain_{};         ///< the shortest length that each id indexes by itself
  Extent other_{};         ///< the longest that it indexes otherwise
  std::int64_t flat_ = 0;  ///< the longest that several ids index together
  Extent least_{1, 1, 1};
  bool follows_settings_ = false;
};

}  // namespace

GroupUse read_group_use(const Manifest& manifest, std::string_view source) {
  GroupUse use;
  for (const Stage& stage : manifest.stages)
    use.stages.push_back(depends_on_group(source, manifest.options, stage.entry));
  if (!use.any()) return use;
  const SourceFacts facts(with_options(source, manifest.options));
  const std::vector<Prototype> kernels = find_kernels(facts.tokens());
  const auto first = std::ranges::find(kernels, manifest.stages.front().entry, &Prototype::name);
  // A kernel that cannot be read may declare anything.
  use.fixed_arrays = first == kernels.end() && (facts.may_use("__local") || facts.may_use("local"));
  if (first != kernels.end()) HintReader(manifest, facts, *first).describe(use);
  if (!manifest.searches_local()) return {use.stages, use.fixed_arrays};
  return use;
}

}  // namespace ndtune
