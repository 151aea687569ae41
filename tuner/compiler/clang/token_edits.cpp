#include "tuner/compiler/clang/token_edits.h"

#include <algorithm>
#include <set>

namespace ndtune::compiler {
namespace {

struct Splice {
  std::size_t end = 0;
  std::string text;
};

/// The places in the source whose tokens do not all get the same edit.
std::set<std::uint32_t> disputed_offsets(const Unit& unit, const TokenEdits& edits) {
  std::map<std::uint32_t, const TokenEdit*> wanted;
  for (const auto& [number, edit] : edits) wanted.emplace(unit.tokens[number].offset, &edit);
  std::set<std::uint32_t> disputed{Token::kNowhere};
  for (std::size_t i = 0; i < unit.tokens.size(); ++i) {
    const auto first = wanted.find(unit.tokens[i].offset);
    if (first == wanted.end()) continue;
    const auto own = edits.find(i);
    if (own == edits.end() || own->second != *first->second) disputed.insert(first->first);
  }
  return disputed;
}

/// The use of a macro that a token came from, expanded and edited. Nothing if that would lose a
/// pragma, or put Clang's definition of one of OpenCL's macros in place of the device's.
std::optional<std::string> expansion_around(const Unit& unit, const TokenEdits& edits,
                                            std::size_t number) {
  const std::vector<Token>& tokens = unit.tokens;
  const Token& use = tokens[number];
  while (number > 0 && tokens[number - 1].use_begin == use.use_begin) --number;
  std::string text;
  for (; number < tokens.size() && tokens[number].use_begin == use.use_begin; ++number) {
    if (tokens[number].is_builtin || tokens[number].text.empty()) return std::nullopt;
    const auto edit = edits.find(number);
    text.append(" ").append(edit != edits.end() ? edit->second.text : tokens[number].text);
  }
  const std::string_view written =
      std::string_view(unit.source).substr(use.use_begin, use.use_end - use.use_begin);
  return text + " " +
         std::string(static_cast<std::size_t>(std::ranges::count(written, '\n')), '\n');
}

}  // namespace

EditedSource apply_edits(const Unit& unit, const TokenEdits& edits) {
  const std::set<std::uint32_t> disputed = disputed_offsets(unit, edits);
  std::map<std::size_t, Splice> splices;
  std::set<std::uint32_t> expanded;
  for (const auto& [number, edit] : edits) {
    const Token& token = unit.tokens[number];
    if (!token.is_from_macro() || (!edit.needs_expansion && !disputed.contains(token.offset))) {
      splices.try_emplace(token.offset, Splice{token.offset + token.length, edit.text});
    } else if (expanded.insert(token.use_begin).second) {
      auto text = expansion_around(unit, edits, number);
      if (!text) return {.obstacle = number};
      splices[token.use_begin] = {token.use_end, std::move(*text)};
    }
  }
  EditedSource edited;
  std::size_t copied = 0;
  for (const auto& [begin, splice] : splices) {
    if (begin < copied) continue;  // it lies in the arguments of a macro that was expanded
    edited.text.append(unit.source, copied, begin - copied).append(splice.text);
    copied = splice.end;
  }
  edited.text.append(unit.source, copied);
  return edited;
}

}  // namespace ndtune::compiler
