#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tuner/base/json.h"
#include "tuner/model/variant.h"

namespace ndtune {

/// The generated code of one kernel version's variants, as it was verified. That code holds the
/// kernel's source, so wherever the source is withheld, the code is sealed with the source as its
/// key. Copies share their texts.
class VariantSources {
 public:
  using Code = std::shared_ptr<const std::string>;

  SourceId add(std::string code);
  [[nodiscard]] bool contains(SourceId id) const { return entries_.contains(id); }
  /// Null if there is no such code, or if it is sealed and `own_source` is not the kernel's.
  [[nodiscard]] Code code(SourceId id, std::string_view own_source = {}) const;
  /// Takes over one entry of `other`, if that has it.
  void copy_from(const VariantSources& other, SourceId id);
  /// All that is not sealed.
  [[nodiscard]] std::map<SourceId, Code> unsealed() const;
  [[nodiscard]] std::size_t bytes() const;

  /// Sets `variants` in a kernel's document, unless there are none. The code is sealed with
  /// `own_source`, unless `in_clear`.
  void write(Json& kernel, std::string_view own_source, bool in_clear) const;
  /// Reads that member. Sealed code is opened unless `own_source` is empty. Throws InputError if
  /// some code is not that of its id.
  static VariantSources read(const Field& kernel, std::string_view own_source);

 private:
  struct Entry {
    Code text;
    bool sealed = false;
  };

  std::map<SourceId, Entry> entries_;
};

}  // namespace ndtune
