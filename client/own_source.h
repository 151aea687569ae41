#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "tuner/model/kernel.h"

/// The source that an app brings, and the options that it builds it with. Each included file is
/// read once, when a kernel first needs it. Thread-safe.
struct ndtune_source {
  ndtune_source() = default;
  /// With `text` null or unreadable, it matches no kernel.
  ndtune_source(const char* own_text, const char* own_options);

  /// The kernel's self-contained source, if it was tuned for just this one. It opens the sealed
  /// code of the kernel's variants. The app's own values of params do not count, since a served
  /// launch replaces them.
  [[nodiscard]] std::optional<std::string> source_of(const ndtune::Kernel& kernel) const;
  [[nodiscard]] bool matches(const ndtune::Kernel& kernel) const {
    return source_of(kernel).has_value();
  }
  /// The values that its options give a manifest's params, or else those of the reference.
  [[nodiscard]] std::vector<std::int64_t> params(const ndtune::Manifest& manifest) const;
  /// Whether a new source is this one again, with its files unchanged.
  [[nodiscard]] bool stands_for(const ndtune_source& other) const;

  std::string text;
  std::string options;
  ndtune::BuildOptions parsed;

 private:
  struct Files {
    std::mutex mutex;
    std::map<std::filesystem::path, std::optional<std::string>> texts;
  };

  [[nodiscard]] std::optional<std::string> read_once(const std::filesystem::path& path) const;

  std::string clean_;             ///< empty if the text or the options are unusable
  std::filesystem::path folder_;  ///< the app's working folder, if it may matter
  std::unique_ptr<Files> files_ = std::make_unique<Files>();
};
