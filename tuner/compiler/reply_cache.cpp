#include "tuner/compiler/reply_cache.h"

#include <algorithm>

#include "tuner/base/bytes.h"

namespace ndtune::compiler {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostBytesInMemory = std::size_t{2} << 20;
constexpr std::size_t kLargestEntry = std::size_t{64} << 20;

fs::path file_of(const fs::path& state, const std::string& key) {
  return state / "cache" / "compiler" / key;
}

std::string hash_of(const std::optional<std::string>& text) { return text ? sha256(*text) : ""; }

std::optional<Response> still_valid(const std::string& entry, const FileReader& read) try {
  const Json json = Json::from_cbor(entry);
  for (const Json& file : json.at("files")) {
    if (!read || hash_of(read(file.at(0).get<std::string>())) != file.at(1).get<std::string>())
      return std::nullopt;
  }
  return read_response(json.at("reply"));
} catch (const Json::exception&) {
  return std::nullopt;  // a damaged entry is no entry
}

}  // namespace

void ReplyCache::keep_in(const fs::path& state) {
  const std::scoped_lock lock(mutex_);
  state_ = state;
}

std::optional<std::string> ReplyCache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [known, entry] : recent_) {
    if (known == key) return entry;
  }
  try {
    if (!state_.empty()) return read_file(file_of(state_, key), kLargestEntry);
  } catch (const InputError&) {
    // It has not been asked before.
  }
  return std::nullopt;
}

void ReplyCache::store(const std::string& key, std::string entry, bool lasting) {
  const std::scoped_lock lock(mutex_);
  try {
    if (lasting && !state_.empty() && fs::exists(state_)) {
      fs::create_directories(file_of(state_, key).parent_path());
      replace_file(file_of(state_, key), entry);
    }
  } catch (const std::system_error&) {
    // A full or read-only disk only makes the next start slower.
  }
  bytes_ += entry.size();
  recent_.emplace_front(key, std::move(entry));
  for (; bytes_ > kMostBytesInMemory && recent_.size() > 1; recent_.pop_back())
    bytes_ -= recent_.back().second.size();
}

Response ReplyCache::get(const std::string& key, const FileReader& read,
                         const std::function<Response(const FileReader&)>& ask) {
  if (const auto entry = find(key)) {
    if (auto reply = still_valid(*entry, read)) return std::move(*reply);
  }
  Json files = Json::array();
  Response reply = ask([&](const fs::path& path) {
    auto text = read ? read(path) : std::nullopt;
    files.push_back(Json::array({path.string(), hash_of(text)}));
    return text;
  });
  std::string entry;
  Json::to_cbor({{"files", std::move(files)}, {"reply", write_response(reply)}}, entry);
  // Whether a source passes a cap on time can depend on the host, so that is not written down.
  store(key, std::move(entry), !std::holds_alternative<Rejection>(reply));
  return reply;
}

}  // namespace ndtune::compiler
