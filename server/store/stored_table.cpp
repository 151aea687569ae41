#include "server/store/stored_table.h"

#include <cstring>

#include "server/store/kernel_rows.h"
#include "server/store/packed_result.h"
#include "server/store/result_rows.h"
#include "tuner/base/error.h"

namespace ndtune {
namespace {

/// What a table takes beside its results, and an allocation beside its bytes.
constexpr std::size_t kTableBytes = 900;
constexpr std::size_t kAllocationBytes = 16;

class StoredResults final : public ResultSource {
 public:
  StoredResults(Database& database, MemoryBudget& budget, std::shared_ptr<const Kernel> kernel,
                std::string device, std::size_t count, std::size_t code_bytes)
      : database_(database),
        budget_(budget),
        share_(budget),
        kernel_(std::move(kernel)),
        device_(std::move(device)),
        slots_(count) {
    share_.add(kTableBytes + code_bytes +
               count * 8 * (1 + kernel_->manifest.size_variables.size()));
  }
  StoredResults(const StoredResults&) = delete;
  StoredResults& operator=(const StoredResults&) = delete;
  ~StoredResults() override {
    for (const auto& slot : slots_) delete[] slot.load();
  }

  [[nodiscard]] std::shared_ptr<const Result> at(
      std::size_t number, std::span<const std::int64_t> size) const override {
    if (const char* bytes = slots_[number].load(std::memory_order_acquire))
      return std::make_shared<Result>(unpack(bytes));
    auto result = database_.read([&](Sql& sql) {
      return load_result(sql, {*kernel_, device_}, {size.begin(), size.end()});
    });
    if (!result) fail(Fault::not_found, "{} has just been erased", kernel_->manifest.name);
    if (budget_.use() < 1) keep(number, pack(*result));
    return std::make_shared<Result>(std::move(*result));
  }

 private:
  void keep(std::size_t number, const std::string& packed) const {
    char* bytes = new char[packed.size()];
    packed.copy(bytes, packed.size());
    if (const char* empty = nullptr; slots_[number].compare_exchange_strong(empty, bytes)) {
      share_.add(packed.size() + kAllocationBytes);
    } else {
      delete[] bytes;
    }
  }

  Database& database_;
  const MemoryBudget& budget_;
  mutable MemoryBudget::Share share_;
  std::shared_ptr<const Kernel> kernel_;
  std::string device_;
  mutable std::vector<std::atomic<const char*>> slots_;  ///< each is set once, and owns its bytes
};

}  // namespace

std::shared_ptr<const ResultTable> open_table(Database& database, MemoryBudget& budget,
                                              const std::shared_ptr<const Kernel>& kernel,
                                              const Device& device) {
  return database.read([&](Sql& sql) {
    const Subject subject{*kernel, device.id};
    SizeIndex sizes(kernel->manifest.size_variables.size(), load_sizes(sql, subject));
    Suspects faults;
    visit_results_with_faults(sql, subject, [&](const Result& result) { faults.add(result); });
    VariantSources variants = load_variant_sources(sql, kernel->version);
    auto source = std::make_unique<StoredResults>(database, budget, kernel, device.id,
                                                  sizes.count(), variants.bytes());
    return std::make_shared<const ResultTable>(kernel, device, std::move(sizes), std::move(faults),
                                               std::move(source), std::move(variants));
  });
}

}  // namespace ndtune
