#include "tuner/base/daemon_address.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "tuner/base/network_folder.h"
#include "tuner/base/text.h"

namespace ndtune {
namespace {

std::string first_word(const std::filesystem::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

}  // namespace

std::optional<Endpoint> parse_endpoint(const std::string& text) {
  const auto colon = text.rfind(':');
  const std::int64_t port =
      colon == std::string::npos ? -1 : parse_integer(text.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > 65535 || colon == 0 || text.find('/') != std::string::npos)
    return std::nullopt;
  Endpoint endpoint{text.substr(0, colon), static_cast<int>(port)};
  std::erase_if(endpoint.host, [](char c) { return c == '[' || c == ']'; });
  return endpoint;
}

std::optional<Location> parse_url(const std::string& url) {
  const bool secure = lowercase(url).starts_with("https://");
  const bool has_scheme = secure || lowercase(url).starts_with("http://");
  std::string authority = url.substr(has_scheme ? url.find("//") + 2 : 0);
  authority.erase(authority.find_last_not_of('/') + 1);
  if (has_scheme && (authority.ends_with(']') || authority.find(':') == std::string::npos))
    authority += secure ? ":443" : ":80";
  const auto endpoint = parse_endpoint(authority);
  if (!endpoint || endpoint->host.empty() || authority.find_first_of("@?# ") != std::string::npos)
    return std::nullopt;
  return Location{*endpoint, secure};
}

std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

std::filesystem::path xdg_folder(const char* variable, const char* under_home) {
  if (const std::filesystem::path base = environment(variable); base.is_absolute())
    return base / "ndtune";
  const std::filesystem::path home = environment("HOME");
  return home.empty() ? home : home / under_home / "ndtune";
}

std::filesystem::path host_state_folder(const std::filesystem::path& shared) {
  return shared / "hosts" / host_name();
}

std::filesystem::path default_state_folder() {
  if (std::string chosen = environment("NDTUNE_STATE"); !chosen.empty()) return chosen;
  const std::filesystem::path home = xdg_folder("XDG_STATE_HOME", ".local/state");
  return !home.empty() && is_on_network(home) ? host_state_folder(home) : home;
}

std::optional<DaemonAddress> find_daemon(const std::filesystem::path& state) {
  const int file = open(lock_file(state).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  struct flock lock{};
  lock.l_type = F_RDLCK;
  const bool held = fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(file);
  std::string url;
  std::string host;
  if (held) std::ifstream(lock_file(state)) >> url >> host;
  // Here, the address of another host's daemon may be that of any program.
  if (url.empty() || (!host.empty() && host != host_name())) return std::nullopt;
  return DaemonAddress{std::move(url), first_word(token_file(state))};
}

}  // namespace ndtune
