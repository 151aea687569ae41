#include "tuner/base/seal.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <memory>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"

namespace ndtune {
namespace {

// A sealed text is the nonce, the tag and the ciphertext.
constexpr std::size_t kNonceBytes = 12;
constexpr std::size_t kTagBytes = 16;
constexpr std::size_t kHeadBytes = kNonceBytes + kTagBytes;

unsigned char* bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string hmac(std::string_view key, std::string_view text) {
  std::string digest(32, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes(digest), nullptr);
  return digest;
}

/// Encrypts or decrypts in place what follows the head.
bool run_cipher(std::string& message, std::string key, bool encrypting) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owned(EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* cipher = owned.get();
  unsigned char* tag = bytes(message) + kNonceBytes;
  unsigned char* body = bytes(message) + kHeadBytes;
  int length = static_cast<int>(message.size() - kHeadBytes);
  return cipher != nullptr &&
         EVP_CipherInit(cipher, EVP_aes_256_gcm(), bytes(key), bytes(message),
                        encrypting ? 1 : 0) == 1 &&
         EVP_CipherUpdate(cipher, body, &length, body, length) == 1 &&
         (encrypting || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, kTagBytes, tag) == 1) &&
         EVP_CipherFinal_ex(cipher, body + length, &length) == 1 &&
         (!encrypting || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, kTagBytes, tag) == 1);
}

/// The secret is the message, since a key that long would be replaced by its hash, which is public.
std::string key_from(std::string_view secret) { return hmac("ndtune seal", secret); }

}  // namespace

std::string seal(std::string_view plain, std::string_view secret) {
  const std::string key = key_from(secret);
  // A nonce that follows from the text is only ever repeated with the same text.
  std::string message =
      hmac(hmac("ndtune nonce", secret), plain).substr(0, kHeadBytes).append(plain);
  if (!run_cipher(message, key, true)) throw std::runtime_error("OpenSSL cannot encrypt");
  return to_base64(message);
}

std::optional<std::string> unseal(std::string_view sealed, std::string_view secret) try {
  std::string message = from_base64(sealed);
  if (message.size() < kHeadBytes || !run_cipher(message, key_from(secret), false))
    return std::nullopt;
  return message.substr(kHeadBytes);
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace ndtune
