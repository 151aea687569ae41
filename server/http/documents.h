#pragma once

// The small REST documents that a route writes and a command reads. docs/api.md describes their
// fields. Readers throw InputError.

#include "server/store/kernel_rows.h"
#include "server/store/result_rows.h"
#include "tuner/lookup/documents.h"

namespace ndtune {

/// The default and the greatest `limit` of a paged list.
inline constexpr std::int64_t kUsualPage = 100;
inline constexpr std::int64_t kLargestPage = 1000;

/// The body of `GET /healthz`.
struct HealthDocument {
  std::string version;
  std::string trouble;  ///< why nothing can be stored, or empty
};

Json write_health_document(const HealthDocument& health);
HealthDocument read_health_document(const Field& field);

/// An element of `GET /devices`.
struct DeviceDocument {
  Device device;
  bool present = false;
  std::vector<std::string> instances;  ///< its physical devices on this host
};

Json write_device_document(const DeviceDocument& listed);
DeviceDocument read_device_document(const Field& field);

/// An element of `GET /kernels`.
struct KernelSummary {
  std::string name;
  std::string version;  ///< empty, like the sizes, if the caller may not see the kernel
  std::vector<NamedValues> sizes;
  std::optional<Origin> origin;  ///< empty in the reply to a registration
};

Json write_kernel_summary(const KernelSummary& kernel);
KernelSummary read_kernel_summary(const Field& field);

/// What can be read of an element of `GET /results/history` without the kernel's manifest.
struct HistorySummary {
  std::int64_t id = 0;
  Timestamp at;
  std::string cause;
  NamedValues size;
  std::string driver;
  std::optional<NamedConfig> winner;
  double time_us = 0;  ///< the winner's
};

Json write_history_entry(const HistoryEntry& entry, const Manifest& manifest);
HistorySummary read_history_summary(const Field& field);

/// The reply of `DELETE /captures`: how many recorded kernels were erased.
Json write_forgotten(std::int64_t kernels);
std::int64_t read_forgotten(const Field& field);

}  // namespace ndtune
