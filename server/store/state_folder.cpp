#include "server/store/state_folder.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/store/shared_state.h"
#include "tuner/base/bytes.h"
#include "tuner/base/daemon_address.h"
#include "tuner/base/error.h"
#include "tuner/base/network_folder.h"
#include "tuner/base/text.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_errno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

std::string stored_token(const fs::path& state) {
  return fs::exists(token_file(state))
             ? std::string(trim(read_file(token_file(state), kLargestTokenFile)))
             : "";
}

std::string new_token() {
  std::array<unsigned char, 32> secret{};
  if (getrandom(secret.data(), secret.size(), 0) != std::ssize(secret))
    throw_errno("cannot make a token");
  return fmt::format("{:02x}", fmt::join(secret, ""));
}

}  // namespace

fs::path make_state_folder(const fs::path& state) {
  if (state.empty()) fail("there is no home folder to keep the state in; pass --state DIR");
  fs::path folder = fs::absolute(state).lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  inherit_shared_state(folder);
  std::error_code ignored;  // mkdir reports the cause
  fs::create_directories(folder.parent_path(), ignored);
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && !fs::is_directory(folder, ignored)) {
    throw_errno("cannot make the state folder " + folder.string());
  }
  return folder;
}

std::optional<StateLock> StateLock::acquire(const fs::path& state) {
  Descriptor file(open(lock_file(state).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.get() < 0) throw_errno("cannot write to the state folder " + state.string());
  struct flock lock{};
  lock.l_type = F_WRLCK;
  if (fcntl(file.get(), F_OFD_SETLK, &lock) != 0) {
    if (errno == EAGAIN || errno == EACCES) return std::nullopt;
    throw_errno("cannot lock the state folder " + state.string());
  }
  if (ftruncate(file.get(), 0) != 0) throw_errno("cannot write " + lock_file(state).string());
  return StateLock(std::move(file), is_on_network(state));
}

void StateLock::announce(const std::string& url) const {
  const std::string text = shared_ ? url + " " + host_name() : url;
  if (pwrite(file_.get(), text.data(), text.size(), 0) != std::ssize(text))
    throw_errno("cannot write the state's lock file");
}

void ensure_token(const fs::path& state) {
  if (stored_token(state).empty()) replace_file(token_file(state), new_token() + "\n");
}

std::string read_token(const fs::path& state) {
  try {
    if (std::string token = stored_token(state); !token.empty()) return token;
  } catch (const InputError&) {
    // A daemon that may not read it is one that only answers lookups.
  }
  return new_token();
}

}  // namespace ndtune
