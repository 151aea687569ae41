#pragma once

#include <filesystem>

#include "client/interposer/launch_call.h"
#include "client/interposer/objects.h"

namespace ndtune::interposer {

/// Of a launch's buffers together. One that is longer than its share is tuned on its start,
/// repeated.
inline constexpr std::size_t kMostBytesPerCapture = std::size_t{64} << 20;
inline constexpr std::size_t kMostBytesPerProcess = std::size_t{1} << 30;

/// Writes a manifest for the launch that is about to be sent, and enqueues reads of its buffers
/// that the launch will follow. It never waits for the device. Throws LeftAlone or
/// std::system_error.
void capture(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel,
             const std::string& name, const std::filesystem::path& folder);

}  // namespace ndtune::interposer
