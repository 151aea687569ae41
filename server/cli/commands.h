#pragma once

// The commands. Each prints its result, and throws on failure.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ndtune {

/// Everything that the command line can say. Each command reads its own part.
struct Arguments {
  std::string state;
  std::optional<std::string> url;
  bool json = false;

  std::string kernel;
  std::string device;
  std::string size;

  std::string listen;
  std::string kernels;
  std::vector<std::string> host_names;
  std::string rescan_every = "5m";
  std::optional<std::string> upstream;
  std::string upstream_token_file;
  std::string upstream_every = "1m";
  std::string every;
  std::string window;
  bool remove = false;

  std::vector<std::string> sizes;
  std::string budget;
  std::string trial_timeout;
  bool exhaustive = false;
  bool recheck = false;
  std::string shard;
  std::vector<std::string> among;
  bool rewrite = false;

  std::vector<std::string> command;
  bool no_tune = false;

  std::string entry;
  std::string format = "json";
  std::string output;
  bool brief = false;
  std::string file;
  bool replace = false;
  bool print_inline = false;
  bool print_sizes = false;

  std::string space;
  std::vector<std::string> priors;
  std::uint32_t seed = 1;
  std::optional<std::size_t> evaluations;
};

void serve_command(const Arguments& arguments);
void tune_command(const Arguments& given);
void init_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);
void run_command(const Arguments& arguments);
void forget_command(const Arguments& arguments);
void backup_command(const Arguments& arguments);
void doctor_command(const Arguments& arguments);
void report_command(const Arguments& arguments);
void replay_command(const Arguments& arguments);

void devices_command(const Arguments& arguments);
void get_command(const Arguments& arguments);
void export_command(const Arguments& arguments);
void import_command(const Arguments& arguments);
void history_command(const Arguments& arguments);
void pin_command(const Arguments& arguments);
void unpin_command(const Arguments& arguments);
void rollback_command(const Arguments& arguments);
void schedule_command(const Arguments& arguments);

}  // namespace ndtune
