#pragma once

#include "tuner/executor/protocol/data_set.h"
#include "tuner/executor/protocol/finding.h"
#include "tuner/model/kernel.h"
#include "tuner/model/launch.h"

namespace ndtune::worker {

struct SimulationRequest {
  Size size;
  Config config;
  DataSet data;
  DeviceLimits limits;  ///< of the real device
  Seconds limit;
  Scrutiny scrutiny = Scrutiny::bounds;
  bool optimised = false;
};

/// Runs a launch under Oclgrind, which must be this process's driver. Of a large launch, only the
/// first and last groups run. The reply has `findings`, says whether the simulation is `complete`,
/// and is `tainted` if it is still going on.
Json simulate(const KernelPackage& package, const SimulationRequest& request);

}  // namespace ndtune::worker
