#include "server/cli/commands.h"
#include "server/store/inspection.h"
#include "server/store/shared_state.h"
#include "server/store/state_folder.h"

namespace ndtune {
namespace {

struct BackupArguments {
  std::string state;
  std::string file;
};

void backup_command(const BackupArguments& arguments) {
  inherit_shared_state(arguments.state);
  back_up(database_file(arguments.state), arguments.file);
}

}  // namespace

void declare_backup(CommandLine& line) {
  Command command =
      line.add("backup", "Write a consistent copy of the database, even while it is served");
  auto& arguments = command.runs(backup_command);
  command.add_state(arguments.state);
  command.add("file", arguments.file, "A new file").required();
}

}  // namespace ndtune
