#include "tuner/base/bytes.h"

// OpenSSL's newer digest calls first load its configuration and register an exit handler, which
// takes milliseconds and is not ours to do in an app's process.
#define OPENSSL_API_COMPAT 10101

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <system_error>

#include "tuner/base/error.h"
#include "tuner/base/text.h"

namespace ndtune {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* room_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(room_in(text), bytes_of(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  text = trim(text);
  std::string bytes(text.size() / 4 * 3 + 3, '\0');
  const int length = EVP_DecodeBlock(room_in(bytes), bytes_of(text), static_cast<int>(text.size()));
  if (length < 0) fail("not base64 on one line");
  // OpenSSL counts the padding as data.
  bytes.resize(static_cast<std::size_t>(length) - (text.ends_with("==")  ? 2
                                                   : text.ends_with('=') ? 1
                                                                         : 0));
  return bytes;
}

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error) fail(Fault::not_found, "cannot read {}: {}", path.string(), error.message());
  if (size > limit) {
    fail(Fault::too_large, "{} has {} bytes; the limit is {}", path.string(), size, limit);
  }
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    fail("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  }
  return bytes;
}

void replace_file(const std::filesystem::path& path, std::string_view bytes) {
  std::string temporary = path.string() + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  bool good = file >= 0;
  while (good && !bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    good = written > 0;
    if (good) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  good = file >= 0 && close(file) == 0 && good && rename(temporary.c_str(), path.c_str()) == 0;
  if (good) return;
  const int cause = errno;
  unlink(temporary.c_str());
  throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
}

}  // namespace ndtune
