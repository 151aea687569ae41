#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace ndtune {

/// Remembers what drivers' compilers have said about macros. When it is full it forgets everything,
/// which costs one more probe for each kernel. Thread-safe.
class MacroCache {
 public:
  /// Each name's expansion, or nothing for one that is not defined.
  using Answers = std::map<std::string, std::optional<std::string>>;

  /// Those of `names` that are known. `compiler` stands for a device, its driver and build options.
  [[nodiscard]] Answers find(const std::string& compiler,
                             const std::vector<std::string>& names) const;
  void store(const std::string& compiler, const Answers& answers);

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Answers> by_compiler_;
  std::size_t bytes_ = 0;
};

}  // namespace ndtune
