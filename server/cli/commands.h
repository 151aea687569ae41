#pragma once

// Each function adds one command, with its flags, to a command line. A command prints its result,
// and throws on failure.

#include "server/cli/flags.h"

namespace ndtune {

void declare_serve(CommandLine& line);
void declare_tune(CommandLine& line);
void declare_init(CommandLine& line);
void declare_inspect(CommandLine& line);
void declare_run(CommandLine& line);
void declare_forget(CommandLine& line);
void declare_devices(CommandLine& line);
void declare_get(CommandLine& line);
void declare_schedule(CommandLine& line);
void declare_history(CommandLine& line);
void declare_pin(CommandLine& line);
void declare_unpin(CommandLine& line);
void declare_rollback(CommandLine& line);
void declare_export(CommandLine& line);
void declare_report(CommandLine& line);
void declare_import(CommandLine& line);
void declare_backup(CommandLine& line);
void declare_doctor(CommandLine& line);
void declare_replay(CommandLine& line);

}  // namespace ndtune
