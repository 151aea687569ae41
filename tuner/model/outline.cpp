#include "tuner/model/outline.h"

#include <algorithm>
#include <set>

namespace ndtune {
namespace {

using Words = std::set<std::string>;

/// Follows the depth of brackets, which may never fall below where it began.
struct Depth {
  int depth = 0;
  bool sound = true;

  void add(const std::string& word) {
    if (word == "(" || word == "{" || word == "[") ++depth;
    if (word == ")" || word == "}" || word == "]") --depth;
    sound = sound && depth >= 0;
  }
  [[nodiscard]] bool even() const { return sound && depth == 0; }
};

void read_directives(const std::vector<Token>& tokens, Outline& outline) {
  std::vector<Depth> branches(1);
  for (std::size_t i = 0, end = 0; i < tokens.size(); i = end) {
    end = end_of_line(tokens, i);
    if (!starts_directive(tokens[i])) {
      for (std::size_t j = i; j < end; ++j) branches.back().add(tokens[j].text);
      continue;
    }
    const std::string& directive = tokens[std::min(i + 1, end - 1)].text;
    if (directive == "define" && i + 2 < end) {
      const bool arguments =
          i + 3 < end && tokens[i + 3].text == "(" && tokens[i + 3].begin == tokens[i + 2].end;
      outline.macros.push_back({i + 2, end, arguments});
      Depth body;
      for (std::size_t j = i + 3; j < end; ++j) body.add(tokens[j].text);
      outline.balanced = outline.balanced && body.even();
    }
    if ((directive.starts_with("el") || directive == "endif") && branches.size() > 1) {
      outline.balanced = outline.balanced && branches.back().even();
      branches.pop_back();
    }
    if (directive.starts_with("if") || directive.starts_with("el")) branches.emplace_back();
  }
  outline.balanced = outline.balanced && branches.size() == 1 && branches.back().even();
}

/// One declaration at a time.
class TopLevel {
 public:
  TopLevel(const std::vector<Token>& tokens, Outline& outline)
      : tokens_(tokens), outline_(outline) {
    for (const Outline::Macro& macro : outline.macros) {
      for (std::size_t i = macro.name + 1; i < macro.end && !macro.takes_arguments; ++i) {
        if (kernel_words_.contains(tokens[i].text)) kernel_words_.insert(tokens[macro.name].text);
      }
    }
    for (std::size_t i = 0; i < tokens.size(); ++i) i = step(i);
    leave_loose(0, 0);
  }

 private:
  /// Returns the last token that it has dealt with.
  std::size_t step(std::size_t i) {
    const std::string& word = tokens_[i].text;
    if (starts_directive(tokens_[i])) {
      function_.close = 0;  // an #if may put another head before the body
      return end_of_line(tokens_, i) - 1;
    }
    if (word == "__attribute__") return closing_bracket(tokens_, i);
    const bool opens = word == "(" || word == "{" || word == "[";
    const std::size_t last = opens ? std::min(closing_bracket(tokens_, i), tokens_.size() - 1) : i;
    const bool after_parameters = !pending_.empty() && pending_.back() == function_.close;
    if (word == "(" && !pending_.empty() && pending_.back() == i - 1) {
      function_.name = i - 1;
      function_.close = last;
    }
    function_.is_kernel = function_.is_kernel || kernel_words_.contains(word);
    initialised_ = initialised_ || word == "=";
    for (std::size_t j = i; j <= last; ++j) pending_.push_back(j);
    if (word != "{" && word != ";") return last;

    function_.body = i;
    function_.end = last;
    if (function_.close != 0 && after_parameters && !initialised_ &&
        tokens_[function_.name].kind == Token::Kind::identifier) {
      outline_.functions.push_back(function_);
      leave_loose(function_.name, last + 1);
    } else {
      leave_loose(0, 0);
    }
    return last;
  }

  /// Ends the declaration. The tokens [first, end) are accounted for.
  void leave_loose(std::size_t first, std::size_t end) {
    std::ranges::copy_if(pending_, std::back_inserter(outline_.loose),
                         [&](std::size_t i) { return i < first || i >= end; });
    pending_.clear();
    function_ = {};
    initialised_ = false;
  }

  const std::vector<Token>& tokens_;
  Outline& outline_;
  Words kernel_words_{"kernel", "__kernel"};
  std::vector<std::size_t> pending_;
  Outline::Function function_;
  bool initialised_ = false;
};

}  // namespace

Outline::Outline(const std::vector<Token>& tokens) {
  read_directives(tokens, *this);
  const TopLevel reading(tokens, *this);
}

}  // namespace ndtune
