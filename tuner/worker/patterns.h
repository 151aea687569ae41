#pragma once

// What buffers and their guard zones are filled with.

#include <string>
#include <string_view>

#include "tuner/executor/protocol/data_set.h"
#include "tuner/model/kernel.h"
#include "tuner/worker/buffer_operations.h"

namespace ndtune::worker {

/// Each buffer has its own value, so that copying guard to guard shows. For reals it is a
/// signalling NaN: reading it spoils the output, and any arithmetic in place changes its bits.
Pattern guard_pattern(ElementType type, std::uint32_t index);

/// An ordinary value, for finding out whether some contents matter.
Pattern plain_pattern(ElementType type);

/// For a buffer that is not filled from a file. Throws TrialFailure if its range is empty.
Pattern data_pattern(const BufferArg& arg, std::uint32_t index, const Bindings& bindings,
                     const DataSet& data);

/// The one extreme value of a `spike` data set.
Pattern spike_pattern(const BufferArg& arg, const Bindings& bindings, bool highest);

/// The scalars of a buffer's file, of which it may need only the start, or several copies.
/// Throws TrialFailure if they are too few.
std::string_view file_scalars(const BufferArg& arg, const DataFiles& files, std::int64_t scalars);

/// Values like those that `BufferOperations::fill` writes, made on the host.
std::string host_scalars(const Pattern& pattern, ElementType type, std::int64_t scalars);

}  // namespace ndtune::worker
