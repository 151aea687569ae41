#include "client/remote/tls.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <stdexcept>

namespace ndtune {
namespace {

/// Made once and kept, since reading the authorities takes longer than many requests.
SSL_CTX* shared_context() {
  static SSL_CTX* const context = [] {
    // An app may exit while the library's thread is in the middle of a request.
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
    SSL_CTX* made = SSL_CTX_new(TLS_client_method());
    if (made == nullptr) throw std::runtime_error("OpenSSL cannot start");
    SSL_CTX_set_min_proto_version(made, TLS1_2_VERSION);
    SSL_CTX_set_verify(made, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_default_verify_paths(made);
    return made;
  }();
  return context;
}

std::string explain(const SSL* ssl) {
  if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
    const bool misnamed =
        verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    return fmt::format("its certificate is refused: {}; {}", X509_verify_cert_error_string(verdict),
                       misnamed ? "use the name that it was issued for"
                                : "name a private authority's certificate in SSL_CERT_FILE");
  }
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  return fmt::format("TLS failed: {}", reason != nullptr ? reason : "no reason was given");
}

}  // namespace

Tls::Tls(const std::string& host) : ssl_(SSL_new(shared_context()), SSL_free) {
  SSL* ssl = ssl_.get();
  if (ssl == nullptr) throw std::runtime_error("OpenSSL cannot start a connection");
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(ssl);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1) return;
  if (host.empty() || SSL_set1_host(ssl, host.c_str()) != 1 ||
      SSL_set_tlsext_host_name(ssl, host.c_str()) != 1) {
    throw std::runtime_error("no certificate can be checked for the name " + host);
  }
}

bool Tls::established() const { return problem_.empty() && SSL_is_init_finished(ssl_.get()) == 1; }

bool Tls::decrypt(std::string_view wire, std::string& plain) {
  ERR_clear_error();
  BIO_write(SSL_get_rbio(ssl_.get()), wire.data(), static_cast<int>(wire.size()));
  const std::size_t before = plain.size();
  std::array<char, 16384> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (std::size_t count = 0; SSL_read_ex(ssl_.get(), chunk.data(), chunk.size(), &count) == 1;)
    plain.append(chunk.data(), count);
  const int state = SSL_get_error(ssl_.get(), 0);
  if (state == SSL_ERROR_SSL) problem_ = explain(ssl_.get());
  ERR_clear_error();  // the thread may be an app's
  return state == SSL_ERROR_WANT_READ || plain.size() > before;
}

bool Tls::encrypt(std::string_view plain) {
  std::size_t written = 0;
  return SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written) == 1;
}

std::string Tls::take_output() {
  BIO* output = SSL_get_wbio(ssl_.get());
  std::string wire(BIO_ctrl_pending(output), '\0');
  BIO_read(output, wire.data(), static_cast<int>(wire.size()));
  return wire;
}

}  // namespace ndtune
