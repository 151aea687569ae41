#include "server/cli/flags.h"

#include <CLI/CLI.hpp>

#include "server/cli/manual.h"
#include "tuner/base/daemon_address.h"
#include "tuner/base/error.h"
#include "tuner/base/text.h"

namespace ndtune {
namespace {

constexpr int kBadCommandLine = 2;
constexpr const char* kStateHelp = "The folder of the database, token and caches";

/// Empty if there is nothing wrong with it.
std::string problem_with_duration(const std::string& text) {
  try {
    parse_duration(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return {};
}

}  // namespace

Flag& Flag::value_name(const char* name) {
  option_->type_name(name);
  return *this;
}

Flag& Flag::show_default() {
  option_->capture_default_str();
  return *this;
}

Flag& Flag::required() {
  option_->required();
  return *this;
}

Flag& Flag::needs(Flag other) {
  option_->needs(other.option_);
  return *this;
}

Flag& Flag::excludes(Flag other) {
  option_->excludes(other.option_);
  return *this;
}

Flag& Flag::one_value_each() {
  option_->allow_extra_args(false);
  return *this;
}

Flag& Flag::one_of(const std::vector<std::string>& choices) {
  option_->check(CLI::IsMember(choices));
  return *this;
}

Flag& Flag::not_negative() {
  option_->check(CLI::NonNegativeNumber);
  return *this;
}

template <typename Value>
Flag Command::add(const char* name, Value& value, const std::string& description) {
  return Flag(app_->add_option(name, value, description));
}

template Flag Command::add(const char*, std::string&, const std::string&);
template Flag Command::add(const char*, std::optional<std::string>&, const std::string&);
template Flag Command::add(const char*, std::vector<std::string>&, const std::string&);
template Flag Command::add(const char*, std::uint32_t&, const std::string&);
template Flag Command::add(const char*, std::optional<std::size_t>&, const std::string&);

Flag Command::add_switch(const char* name, bool& value, const char* description) {
  return Flag(app_->add_flag(name, value, description));
}

Flag Command::add_duration(const char* name, std::string& value, const char* description) {
  return Flag(
      app_->add_option(name, value, description)->type_name("TIME")->check(problem_with_duration));
}

void Command::add_state(std::string& state) {
  state = default_state_folder();
  add("--state", state, kStateHelp).value_name("DIR").show_default();
}

void Command::add_ignored_state() {
  app_->add_option_function<std::string>(
          "--state", [](const std::string&) {}, kStateHelp)
      ->type_name("DIR")
      ->default_str(default_state_folder());
}

void Command::add_json(bool& json) { add_switch("--json", json, "Print JSON"); }

void Command::add_client_flags(StateOrDaemon& where, bool& json) {
  add_state(where.state);
  add_json(json);
  add("--url", where.url, "Use this daemon, with the token in $NDTUNE_TOKEN")
      .value_name("URL")
      .excludes(Flag(app_->get_option("--state")));
}

void Command::add_device(std::string& device, const std::string& otherwise) {
  add("--device", device, "An id, a part of a name, gpu or cpu (default: " + otherwise + ")")
      .value_name("D");
}

void Command::add_selector(ResultSelector& selector) {
  add("name", selector.kernel, "A kernel").required();
  add_device(selector.device, "the only one");
  add("--size", selector.size, "Such as nx:256,ny:64, or a bare number").value_name("S");
}

void Command::end_flags_at_positional() { app_->positionals_at_end(); }

void Command::set_action(std::function<void()> action) {
  app_->callback([chosen = chosen_, own = std::move(action)] { *chosen = own; });
}

CommandLine::CommandLine()
    : app_(std::make_unique<CLI::App>(
          "Finds the fastest correct way to launch OpenCL kernels, and serves it.", "ndtune")) {
  app_->set_version_flag("--version", NDTUNE_VERSION);
  add_manual_flags(*app_);
  app_->require_subcommand(1);
}

CommandLine::~CommandLine() = default;

Command CommandLine::add(const char* name, const char* description) {
  return {app_->add_subcommand(name, description), &chosen_};
}

int CommandLine::run(int argc, char** argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app_->exit(error) == 0 ? 0 : kBadCommandLine;
  }
  chosen_();
  if (std::fflush(stdout) != 0 && errno != EPIPE)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  return 0;
}

}  // namespace ndtune
