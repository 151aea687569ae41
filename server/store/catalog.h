#pragma once

#include <map>
#include <memory>
#include <shared_mutex>

#include "server/store/kernel_rows.h"
#include "server/store/result_rows.h"
#include "server/store/stored_table.h"
#include "tuner/lookup/answer.h"

namespace ndtune {

/// Devices, kernels and results, held in memory once they have been asked for and while there is
/// room, so that a lookup waits for no writer and seldom for the disk. Thread-safe. Changes go
/// through it to the database.
class Catalog {
 public:
  struct Devices {
    std::vector<Device> present;
    std::vector<Device> absent;  ///< known from an earlier start

    [[nodiscard]] std::vector<Device> all() const;
  };

  static constexpr std::size_t kMemory = std::size_t{48} << 20;

  explicit Catalog(Database& database, std::size_t memory = kMemory);

  /// A model keeps the id under which it was first stored, whatever it is called now.
  void set_present(const std::vector<Device>& devices);
  /// Stores a model that another host has described, and returns its id here. The description
  /// replaces a stored one only with `replace`, and never that of a present model.
  std::string add_absent(const Device& described, bool replace = true);
  /// The same description, under the model's id here.
  [[nodiscard]] Device as_stored(const Device& device) const;
  [[nodiscard]] std::shared_ptr<const Devices> devices() const;
  /// Present devices are preferred. Throws InputError.
  [[nodiscard]] Device device(std::string_view selector) const;
  /// The model that has this id, or has had it.
  [[nodiscard]] std::optional<Device> device_with_id(std::string_view id) const;

  /// True if the name has a new current version.
  bool add(const KernelPackage& package, Origin origin, bool replace = true);
  /// Throws InputError.
  void remove(const std::string& name);
  /// Leaves nothing of what `ndtune run` recorded in the database's files. Returns how many
  /// kernels.
  int erase_captured();
  [[nodiscard]] std::vector<Registration> registrations() const;
  [[nodiscard]] bool is_current(const Kernel& kernel) const;
  [[nodiscard]] bool is_current_version(const std::string& version) const;
  /// The current version. Throws InputError.
  [[nodiscard]] std::shared_ptr<const Kernel> kernel(const std::string& name);
  /// Any stored version.
  [[nodiscard]] std::shared_ptr<const Kernel> version(const std::string& version);

  /// Of the current version, on the device that `selector` means. Throws InputError.
  [[nodiscard]] std::shared_ptr<const ResultTable> table(const std::string& name,
                                                         std::string_view selector);
  [[nodiscard]] std::shared_ptr<const ResultTable> table(
      const std::shared_ptr<const Kernel>& kernel, const Device& described);
  /// Runs a transaction that changes a subject's results. Lookups see them once it returns.
  void change_results(const Subject& subject, const std::function<void(Sql&)>& work);
  /// Makes lookups see a change that was written to the database directly.
  void reload(const Subject& subject);
  /// If memory is short, drops kernels, with their tables, that nobody has asked for lately.
  void make_room();

 private:
  struct Loaded {
    Loaded(std::shared_ptr<const Kernel> of, MemoryBudget& budget);

    std::shared_ptr<const Kernel> kernel;
    std::map<std::string, std::shared_ptr<const ResultTable>> tables;  ///< by device
    MemoryBudget::Share share;
    std::atomic<bool> used{true};  ///< since `make_room` last came by
  };

  struct Entry {
    Registration registration;
    std::unique_ptr<Loaded> loaded;  ///< null until needed
    std::size_t order = 0;
    std::uint64_t changed = 0;  ///< the value of `changes_` when it last did
  };

  /// Reads a table, and keeps it unless something has changed meanwhile.
  std::shared_ptr<const ResultTable> load_table(const std::shared_ptr<const Kernel>& kernel,
                                                const Device& device);
  [[nodiscard]] const Device& select_device(std::string_view selector) const;
  [[nodiscard]] Entry& entry(const std::string& name);

  Database& database_;
  MemoryBudget budget_;
  std::mutex change_mutex_;  ///< keeps memory and disk in the same order
  mutable std::shared_mutex mutex_;
  std::shared_ptr<const Devices> devices_;
  std::map<std::string, Entry> entries_;
  std::uint64_t changes_ = 0;
  std::string hand_;  ///< the name at which `make_room` stopped
};

}  // namespace ndtune
