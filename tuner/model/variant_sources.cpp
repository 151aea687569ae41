#include "tuner/model/variant_sources.h"

#include <optional>
#include <utility>

#include "tuner/base/seal.h"

namespace ndtune {

SourceId VariantSources::add(std::string code) {
  const SourceId id = source_id(code);
  entries_[id] = {std::make_shared<const std::string>(std::move(code))};
  return id;
}

VariantSources::Code VariantSources::code(SourceId id, std::string_view own_source) const {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return nullptr;
  if (!found->second.sealed) return found->second.text;
  std::optional<std::string> opened = unseal(*found->second.text, own_source);
  if (!opened || source_id(*opened) != id) return nullptr;
  return std::make_shared<const std::string>(std::move(*opened));
}

void VariantSources::copy_from(const VariantSources& other, SourceId id) {
  if (const auto found = other.entries_.find(id); found != other.entries_.end())
    entries_.insert(*found);
}

std::map<SourceId, VariantSources::Code> VariantSources::unsealed() const {
  std::map<SourceId, Code> all;
  for (const auto& [id, entry] : entries_) {
    if (!entry.sealed) all.emplace(id, entry.text);
  }
  return all;
}

std::size_t VariantSources::bytes() const {
  std::size_t sum = 0;
  for (const auto& [id, entry] : entries_) sum += entry.text->size();
  return sum;
}

void VariantSources::write(Json& kernel, std::string_view own_source, bool in_clear) const {
  for (const auto& [id, entry] : entries_) {
    const std::string name = format_source_id(id);
    if (entry.sealed) {
      kernel["variants"][name]["sealed"] = *entry.text;
    } else if (in_clear) {
      kernel["variants"][name]["code"] = *entry.text;
    } else if (!own_source.empty()) {  // anyone could open what is sealed with no key
      kernel["variants"][name]["sealed"] = seal(*entry.text, own_source);
    }
  }
}

VariantSources VariantSources::read(const Field& kernel, std::string_view own_source) {
  VariantSources sources;
  const auto listed = kernel.find("variants");
  if (!listed) return sources;
  for (const auto& [name, field] : listed->members()) {
    const SourceId id = parse_source_id(name);
    const bool sealed = field.find("sealed").has_value();
    Entry& entry = sources.entries_[id];
    entry = {std::make_shared<const std::string>(field[sealed ? "sealed" : "code"].text()), sealed};
    if (sealed && own_source.empty()) continue;
    entry = {sources.code(id, own_source)};
    if (!entry.text || source_id(*entry.text) != id)
      field.reject("the code is not the one that was tuned");
  }
  return sources;
}

}  // namespace ndtune
