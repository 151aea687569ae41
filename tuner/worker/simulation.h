#pragma once

#include "tuner/executor/protocol/messages.h"

namespace ndtune::worker {

/// Runs a launch under Oclgrind, which must be this process's driver. Of a large launch, only the
/// first and last groups run. If the report is `tainted`, the simulation is still going on and
/// using `package`, and the process must be ended.
protocol::SimulationReport simulate(const KernelPackage& package,
                                    const protocol::Simulate& request);

}  // namespace ndtune::worker
