#include "tuner/executor/macro_cache.h"

namespace ndtune {
namespace {

/// Room for some thousands of answers, which is little beside the daemon's other memory.
constexpr std::size_t kMostMacroBytes = std::size_t{1} << 20;
/// About what a map's node and its two strings take, apart from their text.
constexpr std::size_t kMacroEntryBytes = 128;

}  // namespace

MacroCache::Answers MacroCache::find(const std::string& compiler,
                                     const std::vector<std::string>& names) const {
  const std::scoped_lock lock(mutex_);
  Answers found;
  const auto known = by_compiler_.find(compiler);
  if (known == by_compiler_.end()) return found;
  for (const std::string& name : names) {
    if (const auto answer = known->second.find(name); answer != known->second.end())
      found.insert(*answer);
  }
  return found;
}

void MacroCache::store(const std::string& compiler, const Answers& answers) {
  std::size_t bytes = kMacroEntryBytes + compiler.size();
  for (const auto& [name, expansion] : answers)
    bytes += kMacroEntryBytes + name.size() + expansion.value_or("").size();
  if (bytes > kMostMacroBytes) return;
  const std::scoped_lock lock(mutex_);
  if (bytes_ + bytes > kMostMacroBytes) {
    by_compiler_.clear();
    bytes_ = 0;
  }
  by_compiler_[compiler].insert(answers.begin(), answers.end());
  bytes_ += bytes;
}

}  // namespace ndtune
