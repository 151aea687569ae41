#pragma once

// How commands declare their flags. This wraps CLI11, whose headers are too slow to compile in the
// file of every command.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "server/cli/arguments.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace ndtune {

/// A handle to one flag or positional argument. Valid while its CommandLine lives.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  /// What the help calls its value, such as DIR.
  Flag& value_name(const char* name);
  /// The help gives the variable's present value as the default.
  Flag& show_default();
  Flag& required();
  Flag& needs(Flag other);
  Flag& excludes(Flag other);
  /// For a list: the flag is repeated for each value.
  Flag& one_value_each();
  Flag& one_of(const std::vector<std::string>& choices);
  Flag& not_negative();

 private:
  CLI::Option* option_;
};

/// A handle to one command. Parsing writes to the variables that its flags are given, so they must
/// be members of what `runs` returned. The help lists flags in the order in which they are added.
class Command {
 public:
  Command(CLI::App* app, std::function<void()>* chosen) : app_(app), chosen_(chosen) {}

  /// Sets what the command does. Returns the arguments that `run` will get.
  template <typename Arguments>
  Arguments& runs(void (*run)(const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    set_action([arguments, run] { run(*arguments); });
    return *arguments;
  }

  /// A name without dashes is a positional argument. flags.cpp lists the types of value.
  template <typename Value>
  Flag add(const char* name, Value& value, const std::string& description);
  /// A flag that takes no value.
  Flag add_switch(const char* name, bool& value, const char* description);
  Flag add_duration(const char* name, std::string& value, const char* description);

  void add_state(std::string& state);
  /// Every command accepts --state, so that a script can pass it to all of them.
  void add_ignored_state();
  void add_json(bool& json);
  /// --state, --json and --url, for a command that may be sent to a daemon on another host.
  void add_client_flags(StateOrDaemon& where, bool& json);
  /// `otherwise` says what is meant without it.
  void add_device(std::string& device, const std::string& otherwise);
  void add_selector(ResultSelector& selector);
  /// All that follows the first positional argument belongs to it, even if it looks like a flag.
  void end_flags_at_positional();

 private:
  void set_action(std::function<void()> action);

  CLI::App* app_;
  std::function<void()>* chosen_;
};

/// The program's commands.
class CommandLine {
 public:
  CommandLine();
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  Command add(const char* name, const char* description);
  /// Runs the command that the words choose, or prints help or a complaint. Returns the exit
  /// status, and throws whatever the command throws.
  int run(int argc, char** argv);

 private:
  std::unique_ptr<CLI::App> app_;
  std::function<void()> chosen_;
};

}  // namespace ndtune
