// The structures that keep lookups quick in a large store, each against a plain model.

#include "server/store/catalog.h"
#include "server/store/packed_result.h"
#include "tests/support/helpers.h"
#include "tuner/model/settings.h"
#include "tuner/search/kernel_space.h"

namespace ndtune::testing {
namespace {

RC_GTEST_PROP(SizeIndex, FindsAndWalksAsAFullScanWould, ()) {
  const auto variables = *rc::gen::inRange<std::size_t>(1, 4);
  const auto sizes_like =
      rc::gen::container<Size>(variables, rc::gen::inRange<std::int64_t>(0, 24));
  const auto distinct =
      *rc::gen::map(rc::gen::container<std::vector<Size>>(sizes_like),
                    [](const auto& all) { return std::set<Size>(all.begin(), all.end()); });
  std::vector<std::int64_t> values;
  for (const Size& size : distinct) values.insert(values.end(), size.begin(), size.end());
  const SizeIndex index(variables, values);
  const Size wanted = *sizes_like;

  std::vector<Size> walked;
  index.walk_from(wanted, [&](std::size_t number) {
    walked.emplace_back(index.at(number).begin(), index.at(number).end());
    RC_ASSERT(index.find(walked.back()) == std::optional(number));
    return true;
  });
  RC_ASSERT(index.find(wanted).has_value() == distinct.contains(wanted));
  RC_ASSERT(std::ranges::is_permutation(walked, distinct));
  RC_ASSERT(std::ranges::is_sorted(walked, {},
                                   [&](const Size& size) { return size_distance(wanted, size); }));
}

RC_GTEST_PROP(PackedResult, ComesBackWhole,
              (std::int64_t number, double time, bool flag, const std::string& text)) {
  const Manifest manifest = a_package().kernel.manifest;
  const Finalist variant{
      {{number}, Extent{number, 1, 1}, Variant{source_id(text), {4, 1, 1}, flag, !flag}},
      time,
      number,
      flag};
  const Result result{{number}, Result::Verdict::unverified,
                      text,     {variant, {{{-1}, {}}, time}},
                      time,     0.5,
                      text,     now(),
                      flag,     {config(2, 64)},
                      !flag,    {source_id(text), text, -time}};
  RC_ASSERT(write_result(unpack(pack(result).data()), manifest) == write_result(result, manifest));
}

TEST(Catalog, AnswersAlikeWhenItHasRoomForAlmostNothing) {
  const TemporaryFolder folder;
  Database database(folder / "db");
  Catalog catalog(database, 30'000);
  const Device gpu = a_gpu();
  catalog.set_present({gpu});
  const auto name = [](std::int64_t k) { return fmt::format("k{}", k); };
  for (std::int64_t k = 1; k <= 12; ++k) {
    const KernelPackage package = a_package(Json{{"name", name(k)}}.dump());
    catalog.add(package, Origin::api);
    catalog.change_results({package.kernel, gpu.id}, [&](Sql& sql) {
      for (std::int64_t n = 1; n <= 9; ++n) {
        Result result{
            .size = {100 * n}, .finalists = {{config(1, k * n), 1, 0, true, true}}, .driver = "1"};
        if (n == 9) result.unportable = {config(1, k * 2)};
        save_result(sql, {package.kernel, gpu.id}, result, {}, nullptr);
      }
    });
  }
  for (std::int64_t turn = 0; turn < 200; ++turn) {
    const std::int64_t k = 1 + turn * 5 % 12;
    const std::int64_t n = 1 + turn % 9;
    const auto table = catalog.table(name(k), "");
    EXPECT_EQ(table->answer({100 * n}).config, config(1, k * n));
    EXPECT_EQ(table->answer({100 * n + 1}).config, config(1, k * (n == 2 ? 3 : n)));
  }
}

RC_GTEST_PROP(Shards, HoldEachPointOnce, ()) {
  static const Manifest manifest =
      a_package(R"({"params": {"WPI": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]},
    "constraints": ["lx < 4"]})")
          .kernel.manifest;
  static const Space whole = kernel_space(manifest, a_gpu().limits, {4096}, true);
  const auto count = *rc::gen::inRange<std::int64_t>(1, 9);
  std::vector<Point> points;
  for (std::int64_t index = 0; index < count; ++index)
    std::ranges::copy(shard_of(whole, {index, count}).points, std::back_inserter(points));
  std::ranges::sort(points);
  RC_ASSERT(points == whole.points);
}

}  // namespace
}  // namespace ndtune::testing
