#pragma once

// The socket on which the interposer reaches the compiler, by way of `ndtune run`. It has an
// abstract name, since a state folder's path may be too long for a socket, so each end checks who
// the other is.

#include "client/recording/run_folder.h"
#include "tuner/base/descriptor.h"

namespace ndtune {

/// Each gives a closed descriptor if it fails.
Descriptor listen_for_interposers(const RunFolder& folder);
Descriptor connect_to_run(const RunFolder& folder);

bool is_same_user(const Descriptor& connection);

}  // namespace ndtune
