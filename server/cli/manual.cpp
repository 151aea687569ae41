#include "server/cli/manual.h"

#include <fmt/format.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace ndtune {
namespace {

constexpr std::string_view kManPage = R"roff(.TH NDTUNE 1 "" "ndtune {version}" "User Commands"
.nh
.ad l
.SH NAME
ndtune \- tune OpenCL kernels, and serve the results
.SH SYNOPSIS
.B ndtune
.I command
.RI [ options ]
.SH DESCRIPTION
{description}
A command goes through the daemon that owns the state folder if there is one,
and otherwise needs none.
.SH COMMANDS
{commands}.SH ENVIRONMENT
.TP
.B NDTUNE_STATE
The default of \fB\-\-state\fR.
Without it, that is \fI$XDG_STATE_HOME/ndtune\fR.
.SH FILES
.TP
.I /var/lib/ndtune
The state folder of \fBndtune.service\fR.
.SH EXIT STATUS
0, 1 for a failure, 2 for a bad command line, or 130 after an interrupt.
.SH SEE ALSO
The manual, in \fIshare/doc/ndtune\fR under the installation's prefix.
)roff";

// Where this finds no match, bash offers file names.
constexpr std::string_view kCompletion = R"bash(# bash completion for ndtune
_ndtune() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words= earlier
  COMPREPLY=()
  for earlier in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ $earlier == -- ]] && return
  done
  if ((COMP_CWORD == 1)); then
    words='{first}'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{options}    esac
  else
    case "${{COMP_WORDS[1]}} $previous" in
{choices}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _ndtune ndtune
)bash";

/// An empty group is how CLI11 marks what its help leaves out.
template <class Item>
bool is_listed(const Item* item) {
  return !item->get_group().empty();
}

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // so that a leading dot starts no request
  for (const char c : text) {
    switch (c) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      case '~':
        escaped += "\\(ti";
        break;
      case '\n':
        escaped += ' ';
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

/// What an option is limited to, with spaces between. CLI11 tells of it only as `TEXT:{a,b}`.
std::string choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const auto open = type.find('{');
  if (open == std::string::npos) return {};
  std::string choices = type.substr(open + 1, type.find('}') - open - 1);
  std::ranges::replace(choices, ',', ' ');
  return choices;
}

/// Such as `DIR` or `json|csv`, without the names of the checks that CLI11 appends.
std::string value_of(const CLI::Option& option) {
  if (option.get_positional() || option.get_items_expected_max() == 0) return {};
  std::string choices = choices_of(option);
  std::ranges::replace(choices, ' ', '|');
  if (!choices.empty()) return choices;
  const std::string type = option.get_type_name();
  const std::string first = type.substr(0, type.find(':'));
  return first == "UINT" || first == "INT" || first == "TEXT" ? first : type;
}

std::string man_section(const CLI::App& command) {
  std::string usage = "ndtune " + command.get_name() + " [options]";
  std::string entries;
  for (const CLI::Option* option : command.get_options(is_listed<CLI::Option>)) {
    if (option == command.get_help_ptr()) continue;
    const std::string name = option->get_name();
    if (option->get_positional()) {
      const std::string word = name + (option->get_expected_max() > 1 ? "..." : "");
      usage += option->get_required() ? " " + word : " [" + word + "]";
    }
    std::string text = option->get_description();
    if (!option->get_default_str().empty()) text += " (default: " + option->get_default_str() + ")";
    entries += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(name), roff(value_of(*option)),
                           roff(text));
  }
  return fmt::format(".SS \"{}\"\n{}.\n{}", roff(usage), roff(command.get_description()), entries);
}

std::string man_page(const CLI::App& app) {
  std::string commands;
  for (const CLI::App* command : app.get_subcommands(is_listed<CLI::App>))
    commands += man_section(*command);
  return fmt::format(kManPage, fmt::arg("version", NDTUNE_VERSION),
                     fmt::arg("description", roff(app.get_description())),
                     fmt::arg("commands", commands));
}

std::string flags_of(const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options(is_listed<CLI::Option>))
    if (option->nonpositional()) flags.push_back(option->get_name());
  return fmt::format("{}", fmt::join(flags, " "));
}

std::string bash_completion(const CLI::App& app) {
  std::string first = flags_of(app);
  std::string options;
  std::string choices;
  for (const CLI::App* command : app.get_subcommands(is_listed<CLI::App>)) {
    first += " " + command->get_name();
    options += fmt::format("      {}) words='{}' ;;\n", command->get_name(), flags_of(*command));
    for (const CLI::Option* option : command->get_options(is_listed<CLI::Option>)) {
      if (const std::string words = choices_of(*option); !words.empty())
        choices += fmt::format("      '{} {}') words='{}' ;;\n", command->get_name(),
                               option->get_name(), words);
    }
  }
  return fmt::format(kCompletion, fmt::arg("first", first), fmt::arg("options", options),
                     fmt::arg("choices", choices));
}

}  // namespace

void add_manual_flags(CLI::App& app) {
  const auto add = [&app](const char* name, std::string (*describe)(const CLI::App&)) {
    const auto print = [&app, describe] {
      fmt::print("{}", describe(app));
      throw CLI::Success();
    };
    app.add_flag_callback(name, print)->group("");
  };
  add("--man-page", man_page);
  add("--bash-completion", bash_completion);
}

}  // namespace ndtune
