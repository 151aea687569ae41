#include "tuner/base/seal.h"

#include "tests/support/helpers.h"
#include "tuner/base/bytes.h"

namespace ndtune::testing {
namespace {

RC_GTEST_PROP(Seal, OpensOnlyWithItsSecret, (const std::string& plain, const std::string& secret)) {
  const std::string sealed = seal(plain, secret);
  RC_ASSERT(unseal(sealed, secret) == plain);
  RC_ASSERT(!unseal(sealed, secret + " "));
  RC_ASSERT(sealed == seal(plain, secret));
}

TEST(Seal, HidesTheTextAndShowsAnyChange) {
  const std::string secret(200, 's');
  const std::string bytes = from_base64(seal("kernel void k()", secret));
  EXPECT_THAT(bytes, Not(HasSubstr("kernel")));
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] = static_cast<char>(changed[i] ^ 1);
    EXPECT_FALSE(unseal(to_base64(changed), secret)) << i;
    EXPECT_FALSE(unseal(to_base64(bytes.substr(0, i)), secret)) << i;
  }
  EXPECT_FALSE(unseal("not base64!", secret));
}

}  // namespace
}  // namespace ndtune::testing
