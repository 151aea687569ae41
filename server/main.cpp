#include <string_view>

#include "server/cli/command_line.h"
#include "tuner/worker/worker.h"

// Workers are this same program, so that the two can never be of different versions. Only this file
// links both sides: nothing else in the server can reach OpenCL.
int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "worker") ndtune::worker::serve_supervisor();
  return ndtune::run_command_line(argc, argv);
}
