#include "tuner/model/guesses.h"

#include <fmt/format.h>

#include <algorithm>

namespace ndtune {
namespace {

/// A scalar's value, or a buffer's count.
const Json& amount_of(const Field& arg) {
  return arg[arg.find("value") ? "value" : arg.find("local") ? "local" : "count"].json();
}

/// Stored manifests from 0.2.1 list their guesses only in words.
Json guesses_in_description(const Field& root) {
  const std::string description = root.text_or("description", "");
  Json guessed = Json::object();
  if (!description.starts_with("Guessed by ndtune init:") || !root.find("global")) return guessed;
  guessed["global"] = root["global"].json();
  for (const Field& arg : root["args"].items()) {
    const std::string& name = arg["name"].text();
    if (description.find("; " + name + " is 1") != std::string::npos) guessed[name] = 1;
    if (description.find("; " + name + " has a") != std::string::npos)
      guessed[name] = amount_of(arg);
  }
  return guessed;
}

}  // namespace

std::string blame_guesses(const Json& document, const std::string& failure) {
  const Field root(document, "");
  const std::string description = root.text_or("description", "");
  const auto guessed = root.find("guessed");
  if (!guessed || !description.starts_with(kDraftPreamble)) return "";
  std::string words = " " + failure + " ";
  std::ranges::replace_if(words, [](char c) { return !is_identifier(std::string{'_', c}); }, ' ');
  std::vector<std::string_view> all =
      split(std::string_view(description)
                .substr(kDraftPreamble.size(), description.size() - kDraftPreamble.size() - 1),
            ';');
  std::ranges::transform(all, all.begin(), trim);
  std::vector<std::string_view> likely;
  std::ranges::copy_if(all, std::back_inserter(likely), [&](std::string_view guess) {
    // A guess begins with the name that it is about.
    const std::string name(guess.substr(0, guess.find(' ')));
    return name != "the" &&
           (guessed->find(name) || words.find(" " + name + " ") != std::string::npos);
  });
  return fmt::format("; check what ndtune init guessed: {}",
                     fmt::join(likely.empty() ? all : likely, "; "));
}

Guesses read_guesses(const Field& root, const Manifest& manifest) {
  const Json described = guesses_in_description(root);
  const Field guessed = root.find("guessed").value_or(Field(described, ""));
  const std::vector<Field> args = root["args"].items();
  Guesses guesses;
  for (const auto& [name, value] : guessed.members()) {
    if (const auto global = root.find("global"); name == "global") {
      guesses.global = global && global->json() == value.json();
      continue;
    }
    // An argument that was renamed or removed has been looked at.
    const auto arg = std::ranges::find(manifest.args, name, name_of);
    if (arg == manifest.args.end() ||
        amount_of(args[static_cast<std::size_t>(arg - manifest.args.begin())]) != value.json())
      continue;
    (std::holds_alternative<ScalarArg>(*arg) ? guesses.scalar : guesses.count) = true;
  }
  return guesses;
}

}  // namespace ndtune
