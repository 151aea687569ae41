#pragma once

#include <thread>

#include "client/recording/run_folder.h"
#include "tuner/base/descriptor.h"

namespace ndtune {

/// Answers an interposer's questions to the compiler, so that no app has to start or load it. The
/// interposer reads the app's files itself.
class CompilerRelay {
 public:
  /// Listens for processes of this user. If it cannot, their kernels are left alone.
  explicit CompilerRelay(const RunFolder& folder);
  CompilerRelay(const CompilerRelay&) = delete;
  CompilerRelay& operator=(const CompilerRelay&) = delete;
  ~CompilerRelay();

  /// Starts the thread that answers.
  void start();

 private:
  Descriptor listener_;
  std::jthread thread_;
};

}  // namespace ndtune
