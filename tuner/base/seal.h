#pragma once

// Lets data travel in public that only those who already know a secret may read.

#include <optional>
#include <string>
#include <string_view>

namespace ndtune {

/// Encrypts with AES-256-GCM under a key made from `secret`, and gives base64. The same arguments
/// always give the same text.
std::string seal(std::string_view plain, std::string_view secret);

/// Nothing if the secret is another, or the text was changed.
std::optional<std::string> unseal(std::string_view sealed, std::string_view secret);

}  // namespace ndtune
