#include "tuner/model/prototype.h"

#include <algorithm>
#include <map>

namespace ndtune {
namespace {

using Aliases = std::map<std::string, std::vector<std::string>>;

std::string bare(const std::string& word) { return word.substr(word.starts_with("__") ? 2 : 0); }

/// The first definition of a name counts.
Aliases aliases_in(const std::vector<Token>& tokens) {
  constexpr std::size_t kLongest = 4;
  Aliases aliases;
  for (std::size_t i = 1; i + 2 < tokens.size(); ++i) {
    const bool macro = tokens[i].text == "define" && tokens[i - 1].text == "#";
    if (!macro && tokens[i - 1].text != "typedef") continue;
    std::vector<std::string> words;
    for (std::size_t j = macro ? i + 1 : i; j < tokens.size() && words.size() <= kLongest; ++j) {
      if (macro ? tokens[j].starts_line : tokens[j].text == ";") break;
      words.push_back(tokens[j].text);
    }
    if (words.size() < 2 || words.size() > kLongest) continue;
    if (macro) aliases.try_emplace(words.front(), words.begin() + 1, words.end());
    if (!macro) aliases.try_emplace(words.back(), words.begin(), words.end() - 1);
  }
  return aliases;
}

void read_word(const std::string& word, const Aliases& aliases, int depth,
               Prototype::Parameter& parameter) {
  const std::string plain = bare(word);
  if (const auto alias = aliases.find(word); alias != aliases.end() && depth < 4) {
    for (const std::string& part : alias->second) read_word(part, aliases, depth + 1, parameter);
  } else if (plain == "global" || plain == "constant") {
    parameter.kind = Prototype::Kind::buffer;
    parameter.is_global = plain == "global";
  } else if (word == "*") {
    ++parameter.stars;
  } else if (plain == "const") {
    parameter.is_const = parameter.is_const || parameter.stars == 0;
  } else if (plain.starts_with("restrict")) {
    parameter.restricted = true;
  } else if (plain == "local") {
    parameter.kind = Prototype::Kind::local;
  } else if (is_identifier(word) && plain != "volatile" && plain != "private" &&
             plain != "signed") {
    parameter.type_name += (parameter.type_name.empty() ? "" : " ") + word;
  }
}

Prototype::Parameter read_parameter(std::vector<std::string> words, const Aliases& aliases) {
  Prototype::Parameter parameter{.name = words.back()};
  words.pop_back();
  for (const std::string& word : words) read_word(word, aliases, 0, parameter);
  std::string spelled = parameter.type_name == "unsigned" ? "uint" : parameter.type_name;
  if (spelled.ends_with("long int") || spelled.ends_with("short int"))
    spelled.resize(spelled.size() - 4);
  parameter.type = ElementType::parse(spelled);
  return parameter;
}

std::vector<Prototype::Parameter> parameters_of(const std::vector<Token>& tokens,
                                                const Outline::Function& function,
                                                const Aliases& aliases) {
  const std::size_t close = function.close;
  std::size_t last_word = 0;
  std::vector<Prototype::Parameter> parameters;
  std::vector<std::string> words;
  for (std::size_t i = function.name + 2; i <= close; ++i) {
    const std::string& word = tokens[i].text;
    if (i == close || word == ",") {
      if (words.size() > 1)
        parameters.emplace_back(read_parameter(words, aliases)).name_token = last_word;
      words.clear();
    } else if (word == "(" || word == "[") {
      i = std::min(closing_bracket(tokens, i), close - 1);
    } else if (word != "__attribute__") {
      words.push_back(word);
      last_word = i;
    }
  }
  return parameters;
}

}  // namespace

std::vector<Prototype> find_kernels(const std::vector<Token>& tokens) {
  const Aliases aliases = aliases_in(tokens);
  std::vector<Prototype> kernels;
  const Outline outline(tokens);
  for (const Outline::Function& function : outline.functions) {
    if (!function.is_kernel || !function.is_definition()) continue;
    kernels.push_back({tokens[function.name].text,
                       parameters_of(tokens, function, aliases),
                       {tokens.begin() + static_cast<std::ptrdiff_t>(function.body),
                        tokens.begin() + static_cast<std::ptrdiff_t>(function.end)}});
  }
  return kernels;
}

std::vector<Prototype::Parameter> read_parameters(const std::vector<Token>& tokens,
                                                  const Outline::Function& function) {
  return parameters_of(tokens, function, aliases_in(tokens));
}

}  // namespace ndtune
