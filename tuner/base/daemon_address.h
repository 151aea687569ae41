#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace ndtune {

inline constexpr const char* kDefaultListen = "127.0.0.1:7878";

struct DaemonAddress {
  std::string url;
  std::string token;  ///< empty if there is none to be had
};

struct Endpoint {
  std::string host;
  int port = 0;
};

/// Reads HOST:PORT, with an IPv6 address in brackets.
std::optional<Endpoint> parse_endpoint(const std::string& text);

struct Location {
  Endpoint endpoint;
  bool secure = false;
};

/// Reads http://HOST[:PORT], https://HOST[:PORT] or HOST:PORT.
std::optional<Location> parse_url(const std::string& url);

/// An environment variable, or empty.
std::string environment(const char* name);

/// `$variable/ndtune`, else `$HOME/under_home/ndtune`, else empty.
std::filesystem::path xdg_folder(const char* variable, const char* under_home);
/// This host's own part of a state folder that many hosts see.
std::filesystem::path host_state_folder(const std::filesystem::path& shared);
/// `$NDTUNE_STATE`, else `$XDG_STATE_HOME/ndtune`, or this host's part of that if it is on a
/// network file system.
std::filesystem::path default_state_folder();

/// The file whose lock owns a state folder. A daemon writes its URL there, followed by its
/// host's name if others may see the folder.
inline std::filesystem::path lock_file(const std::filesystem::path& state) {
  return state / "lock";
}
inline std::filesystem::path token_file(const std::filesystem::path& state) {
  return state / "token";
}

/// The daemon that owns a state folder now. The lock proves that it is alive, so the token is never
/// offered to another program that has taken over its port.
std::optional<DaemonAddress> find_daemon(const std::filesystem::path& state);

}  // namespace ndtune
