#pragma once

#include <map>

#include "tuner/exchange/foreign_prior.h"

namespace ndtune {

/// Gathers the entries of T4 results or of a Kernel Tuner cache file. Throws InputError.
class ForeignReader {
 public:
  /// An element of `results`.
  void add_t4_result(const Field& result);
  /// A value of `cache`.
  void add_cache_entry(const Field& entry);

  /// One prior for each kernel, device and size. `head` is the rest of the file, and `kernel`,
  /// unless it is empty, replaces the name that the file gives.
  std::vector<ForeignPrior> finish(const Field& head, const std::string& kernel);

 private:
  /// By kernel, device and size.
  std::map<std::string, ForeignPrior> priors_;
};

}  // namespace ndtune
