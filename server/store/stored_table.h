#pragma once

#include <atomic>
#include <memory>

#include "server/store/database.h"
#include "tuner/lookup/answer.h"

namespace ndtune {

/// The bytes that the catalog's kernels and tables hold, roughly. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::size_t bytes) : limit_(bytes) {}

  /// Counts bytes for as long as it lives.
  class Share {
   public:
    explicit Share(MemoryBudget& budget) : budget_(budget) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { budget_.used_ -= bytes_; }

    void add(std::size_t bytes) {
      bytes_ += bytes;
      budget_.used_ += bytes;
    }

   private:
    MemoryBudget& budget_;
    std::atomic<std::size_t> bytes_{0};
  };

  /// 1 when it is used up.
  [[nodiscard]] double use() const {
    return static_cast<double>(used_) / static_cast<double>(limit_);
  }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> used_{0};
};

/// A table that reads only its sizes now, and each result when it is first needed. It keeps results
/// packed, while the budget lasts. The database and the budget must outlive it.
std::shared_ptr<const ResultTable> open_table(Database& database, MemoryBudget& budget,
                                              const std::shared_ptr<const Kernel>& kernel,
                                              const Device& device);

}  // namespace ndtune
