#include "server/http/web_page.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include "embedded/web.h"
#include "tuner/base/bytes.h"

namespace ndtune {
namespace {

/// All the files of one kind, in the order of their names.
std::string joined(std::string_view extension) {
  std::string text;
  for (const auto& file : embedded::web()) {
    if (file.name.ends_with(extension)) text += file.content;
  }
  return text;
}

std::string hash_source(const std::string& text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return fmt::format("'sha256-{}'", to_base64(digest));
}

/// Trusted types make the browser refuse every way of turning text into markup.
std::string policy(std::string_view connections) {
  return fmt::format(
      "default-src 'none'; script-src {}; style-src {}; img-src data:; connect-src {}; "
      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; "
      "trusted-types 'none'",
      hash_source(joined(".js")), hash_source(joined(".css")), connections);
}

std::string page(std::string_view connections, const Json& data) {
  // Only "<" can end a script element or start a comment in it, and JSON has it only in strings.
  std::string inert;
  for (const char c : dump_json(data)) {
    if (c == '<') {
      inert += "\\u003c";
    } else {
      inert += c;
    }
  }
  return fmt::format(fmt::runtime(joined(".html")), fmt::arg("policy", policy(connections)),
                     fmt::arg("style", joined(".css")), fmt::arg("script", joined(".js")),
                     fmt::arg("data", inert));
}

}  // namespace

const std::string& dashboard_page() {
  static const std::string text = page("'self'", nullptr);
  return text;
}

const std::string& dashboard_policy() {
  static const std::string text = policy("'self'") + "; frame-ancestors 'none'";
  return text;
}

std::string report_page(const Json& data) { return page("'none'", data); }

}  // namespace ndtune
