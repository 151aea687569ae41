#pragma once

// Our own JSON with all that a round trip needs. It only adds fields to the document of
// tuner/lookup/export.h. docs/exchange.md gives them. Readers throw InputError.

#include <functional>
#include <memory>

#include "tuner/exchange/json_stream.h"
#include "tuner/model/device.h"
#include "tuner/model/kernel.h"
#include "tuner/model/result.h"
#include "tuner/model/trial.h"

namespace ndtune {

/// An entry of a result's history.
struct PastResult {
  std::string cause;
  Timestamp at;
  Result result;
  bool current = false;  ///< here the present winner was chosen
};

/// All that is known of one size on one device model.
struct Record {
  Device device;
  Result result;
  std::vector<PastResult> history = {};  ///< oldest first
  std::vector<Trial> trials = {};        ///< of the last search, without their build logs
};

/// One kernel version with some of its records.
struct KernelArchive {
  KernelPackage package;  ///< its source, or its data, may be missing
  std::string origin = {};
  std::vector<Record> records = {};
};

/// The stored kernel of a version, or null.
using KnownKernels = std::function<std::shared_ptr<const Kernel>(const std::string& version)>;

/// Hands over the elements of `kernels`, `priors` and `schedules`, once `on_piece` is set.
JsonStream archive_stream(const std::string& origin);

/// The element of a document's `devices` that has this id.
std::optional<Device> listed_device(const Field& head, const std::string& id);

/// Reads an element of `kernels`. `head` has the format and the devices. A source must be that of
/// its version, and a kernel that is `known` is trusted over its description.
KernelArchive read_archive(const Field& field, const Field& head, const KnownKernels& known = {});

/// Clocks differ, but a result dated after this was measured under a wrong one.
Timestamp latest_credible_date();

/// Why a record's result must not be stored, or empty.
std::string objection_to(const Record& record, const Manifest& manifest);
/// Removes the finalists, other than the own source's winner, that the device's limits no longer
/// allow.
void drop_illegal_rivals(Record& record, const Manifest& manifest);
/// Throws InputError at the first objection.
void check_records(const Field& field, const KernelArchive& archive);
/// Throws InputError if the package lacks a data file that its manifest names.
void require_data(const KernelPackage& package);

/// Whether `offered` should replace `held`. `driver` is the device's here, or empty if it is
/// absent.
bool supersedes(const Result& offered, const Result& held, const std::string& driver);

Json write_trials(const std::vector<Trial>& trials, const Manifest& manifest);
std::vector<Trial> read_trials(const Field& field, const Manifest& manifest);

/// A document with nothing in it but `devices`.
Json empty_archive(const std::vector<Device>& devices = {});

/// Gathers records of one kernel into a document that is small enough for any daemon.
class Batch {
 public:
  Batch(const KernelArchive& archive, bool with_source);

  void add(const Record& record);
  [[nodiscard]] bool full() const { return weight_ >= kFullWeight; }
  /// Leaves the batch without records, source or data.
  Json take();

 private:
  static constexpr std::size_t kFullWeight = 4096;  ///< configurations

  const KernelArchive& archive_;
  bool with_source_;
  std::vector<Device> devices_;
  VariantSources variants_;  ///< those that the records use
  Json results_ = Json::object();
  std::size_t weight_ = 0;
};

/// Gives `send` an archive as one document or more, of which only the first may have the source.
void in_batches(const KernelArchive& archive, bool with_source,
                const std::function<void(const Json&)>& send);

}  // namespace ndtune
