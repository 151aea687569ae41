#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "tuner/compiler/protocol/conversation.h"

namespace ndtune::compiler {

/// The compiler's replies, in memory and perhaps in a folder. A reply that came from files holds
/// for as long as those are the same. Thread-safe.
class ReplyCache {
 public:
  /// It is made when it is first needed, but only inside a state folder that exists.
  void keep_in(const std::filesystem::path& state);

  /// The earlier reply to the request with that key, or else that of `ask`, which gets a reader
  /// that stands for `read`.
  Response get(const std::string& key, const FileReader& read,
               const std::function<Response(const FileReader&)>& ask);

 private:
  std::optional<std::string> find(const std::string& key);
  void store(const std::string& key, std::string entry, bool lasting);

  std::mutex mutex_;
  std::filesystem::path state_;
  std::list<std::pair<std::string, std::string>> recent_;  ///< keys and entries, the latest first
  std::size_t bytes_ = 0;
};

}  // namespace ndtune::compiler
