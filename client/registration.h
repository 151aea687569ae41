#pragma once

#include <memory>
#include <optional>

#include "client/result_poller.h"
#include "tuner/model/kernel.h"

namespace ndtune::client {

/// A manifest that an app has registered from code. The app has no compiler, so all that needs one
/// is left to the daemon.
class Registration {
 public:
  /// `folder` may be null. Throws InputError.
  Registration(const char* manifest, const char* folder);

  [[nodiscard]] const std::string& name() const { return package_.kernel.manifest.name; }
  /// Whether a kernel is this manifest with these files.
  [[nodiscard]] bool describes(const Kernel& kernel) const;
  /// The kernel, if its manifest alone gives a default launch that is safe. Otherwise null.
  [[nodiscard]] std::shared_ptr<const Kernel> fallback() const { return fallback_; }

  /// Sends the manifest, and then each included file that the daemon asks for.
  Response send(ResultPoller& poller) const;

 private:
  Json document_;
  FileReader beside_;
  KernelPackage package_;
  std::shared_ptr<const Kernel> fallback_;
};

}  // namespace ndtune::client
