#include "server/store/capture_rows.h"

#include "server/store/kernel_rows.h"
#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

TEST(CapturedData, OfTheOldestRecordingsMakesRoom) {
  const TemporaryFolder folder;
  Database database(folder / "ndtune.db");
  database.write([](Sql& sql) {
    const auto save = [&](const char* version, bool captured, bool with_output) {
      KernelPackage package = a_package();
      package.kernel.version = version;
      package.kernel.document["captured"] = captured;
      if (with_output) package.kernel.document["args"][0]["expect"] = "b.npy";
      package.data = {{"a.npy", std::string(60, 'a')}, {"b.npy", std::string(40, 'b')}};
      save_version(sql, package);
    };
    const auto left_by = [&](std::int64_t limit) {
      trim_captured_data(sql, limit);
      return sql.execAndGet("SELECT group_concat(DISTINCT version) FROM kernel_files").getString();
    };
    save("a user's", false, true);
    save("an old release's", true, false);
    for (const char* version : {"z", "y", "x"}) save(version, true, true);
    EXPECT_EQ(left_by(300), "a user's,an old release's,x,y,z");
    EXPECT_EQ(left_by(299), "a user's,an old release's,x,y");
    EXPECT_EQ(left_by(0), "a user's,an old release's");
    EXPECT_EQ(sql.execAndGet("SELECT count(*) FROM kernel_versions").getInt(), 5);
  });
}

TEST(CapturedData, IsErasedWithTheCodeOfItsVariants) {
  const TemporaryFolder folder;
  Database database(folder / "ndtune.db");
  database.write([](Sql& sql) {
    KernelPackage package = a_package();
    const SourceId id = package.variants.add("code");
    for (const bool captured : {false, true}) {
      package.kernel.version = captured ? "captured" : "a user's";
      package.kernel.document["captured"] = captured;
      save_version(sql, package);
      save_variant_sources(sql, package.kernel.version, package.variants);
    }
    EXPECT_EQ(erase_captured_versions(sql), 1);
    EXPECT_FALSE(load_variant_sources(sql, "captured").contains(id));
    EXPECT_TRUE(load_variant_sources(sql, "a user's").contains(id));
  });
}

}  // namespace
}  // namespace ndtune::testing
