#include "server/cli/commands.h"
#include "server/store/inspection.h"
#include "server/store/shared_state.h"
#include "server/store/state_folder.h"

namespace ndtune {

void backup_command(const Arguments& arguments) {
  inherit_shared_state(arguments.state);
  back_up(database_file(arguments.state), arguments.output);
}

}  // namespace ndtune
