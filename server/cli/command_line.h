#pragma once

namespace ndtune {

/// Parses the command line and runs the command. Returns the exit status: 0, 1 for a failure,
/// 2 for a bad command line, or 130 after an interrupt.
int run_command_line(int argc, char** argv);

}  // namespace ndtune
