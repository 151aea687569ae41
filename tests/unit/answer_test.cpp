#include "tuner/lookup/answer.h"

#include "tests/support/helpers.h"
#include "tuner/lookup/export.h"
#include "tuner/lookup/own_launch.h"
#include "tuner/model/groups.h"

namespace ndtune::testing {
namespace {

using Match = Answer::Match;

Result won_by(std::int64_t n, const Config& winner, bool portable = true) {
  return {
      .size = {n}, .finalists = {{winner, 4, 0, portable}}, .default_time_us = 9, .driver = "1"};
}

ResultTable table_of(std::vector<Result> results, const std::string& patch = "{}") {
  return {std::make_shared<Kernel>(a_package(patch).kernel), a_gpu(), std::move(results)};
}

TEST(Answer, IsVerifiedOnlyAtTheTunedSize) {
  const ResultTable table = table_of({won_by(65536, config(8, 256))});
  EXPECT_TRUE(table.answer({65536}).verified);
  Json nearest = table.write_answer(table.answer({1000003}));
  nearest.erase("source_hash");
  nearest.erase("device");
  EXPECT_EQ(
      nearest,
      Json::parse(R"({"kernel": "k", "size": {"n": 1000003}, "match": "nearest", "verified": false,
      "stale": false, "params": {"WPI": 8}, "options": "-DWPI=8",
      "launches": [{"entry": "k", "global": [125184], "local": [256]}], "counts": {},
      "measured": {"size": {"n": 65536}, "time_us": 4, "default_time_us": 9, "at": "1970-01-01T00:00:00Z"}})"));
}

TEST(Answer, IsTheDefaultBeforeAnyTuning) {
  const ResultTable table = table_of({});
  const Json json = table.write_answer(table.answer({7}));
  EXPECT_EQ(json["match"], "default");
  EXPECT_TRUE(json["measured"].is_null());
  EXPECT_TRUE(json["launches"][0]["local"].is_null());
}

TEST(Answer, TakesTheNearestByRatioAmongLegalOnes) {
  const ResultTable table = table_of({won_by(1024, config(1, 32)), won_by(65536, config(1, 512))},
                                     R"({"guarded": false})");
  EXPECT_EQ(table.answer({16384}).config, config(1, 512));
  EXPECT_EQ(table.answer({65536 + 32}).config, config(1, 32));
  EXPECT_EQ(table.answer({65537}).match, Match::fallback);
}

TEST(Answer, NeverBorrowsAWinnerThatFailedAtAwkwardSizes) {
  Result result = won_by(4096, config(8, 64), false);
  EXPECT_EQ(table_of({result}).answer({4097}).match, Match::fallback);
  result.finalists.push_back({config(2, 64), 5, 0, true});
  EXPECT_EQ(table_of({result}).answer({4096}).config, config(8, 64));
  EXPECT_EQ(table_of({result}).answer({4097}).config, config(2, 64));
}

TEST(Answer, RemembersAFailureBesideOneSizeAtAllSizes) {
  Result failed = won_by(4096, config(8, 64), false);
  failed.unportable = {config(8, 64)};
  EXPECT_EQ(table_of({failed, won_by(64, config(8, 64))}).answer({4097}).match, Match::fallback);
}

TEST(Answer, PadsNoDefaultThatHasFailedAtAnAwkwardSize) {
  Result result = won_by(4096, config(8, 64), false);
  result.default_fails = true;
  result.warning = "it writes out of bounds";
  const ResultTable table = table_of({result}, R"({"constraints": ["lx >= 16"]})");
  EXPECT_EQ(table.answer({96}).config, config(1, 32));
  EXPECT_EQ(table.write_answer(table.answer({96}))["warning"], result.warning);
  EXPECT_THAT(error_of([&] { std::ignore = table.answer({4099}); }), HasSubstr("out of bounds"));
}

TEST(Answer, IsVerifiedDespiteAFailureElsewhereOnlyWithoutATolerance) {
  Result other = won_by(64, config(1, 64));
  other.unportable = {{{8}}};
  Result result = won_by(4096, config(8, 64));
  EXPECT_EQ(table_of({other, result}).answer({4096}).config, config(1, 64));
  EXPECT_TRUE(table_of({other, result}).needs_check(result));
  result.finalists[0].strict = true;
  EXPECT_TRUE(table_of({other, result}).answer({4096}).verified);
  EXPECT_EQ(table_of({other, result}).answer({4097}).config, config(1, 64));
}

TEST(Answer, DefaultsToTheReferenceThatWorkedAndNeverToWhatFailed) {
  Result result = won_by(4096, config(8, 64), false);
  result.reference = config(2, 32);
  EXPECT_EQ(table_of({result}).answer({128}).config, config(2, 32));
  result.default_fails = true;
  result.default_fails_at = {{128}};
  result.warning = "it reads out of bounds";
  EXPECT_THAT(error_of([&] { std::ignore = table_of({result}).answer({128}); }),
              HasSubstr("out of bounds"));
}

constexpr const char* kTile =
    R"({"code": "kernel void k(int a, int b) { local int s[258]; s[get_local_id(0) + 1] = 0; }"})";

TEST(Answer, GivesATileNoOtherGroupUntilThatIsProven) {
  Json unguarded = Json::parse(kTile);
  unguarded["guarded"] = false;
  EXPECT_EQ(table_of({}, unguarded.dump()).answer({512}).config, config(1, 256));
  EXPECT_THAT(error_of([&] { std::ignore = table_of({}, unguarded.dump()).answer({64}); }),
              HasSubstr("the group that it was written for does not suit it"));
  EXPECT_TRUE(table_of({won_by(64, config(1, 64))}, unguarded.dump()).answer({64}).verified);
}

TEST(Answer, HoldsBackAnOldResultWithAnUnprovenGroup) {
  const auto served = [](const Config& winner, const std::string& patch) {
    Result old = won_by(4096, winner);
    old.checks = 0;
    const ResultTable table = table_of({old}, patch);
    EXPECT_EQ(table.needs_check(old), table.answer({5000}).match == Match::fallback);
    return table.answer({4096}).verified;
  };
  EXPECT_TRUE(served(config(8, 12), "{}"));
  EXPECT_TRUE(served(config(1, 256), kTile));
  for (const Config& winner : {config(1, 12), config(1, 64), config(1, 512), Config{{1}}})
    EXPECT_FALSE(served(winner, kTile));
}

RC_GTEST_PROP(Answer, IsNeverMostlyPaddingOnAThinShape, ()) {
  const Result result{
      .size = {1024, 1024}, .finalists = {{{{1}, Extent{256, 4, 1}}, 4, 0, true}}, .driver = "1"};
  const ResultTable table =
      table_of({result}, R"({"sizes": [{"n": 1, "m": 1}], "global": ["n", "m"]})");
  const Size size{*rc::gen::inRange(1, 600), *rc::gen::inRange(1000, 300000)};
  const Launch launch = table.answer(size).plan.launches.front();
  RC_ASSERT(volume(launch.global) < size[0] * size[1] * 5 / 4 + 2049);
  if (size[0] % 256 == 0) RC_ASSERT(launch.local.has_value());
}

TEST(Answer, LeavesNoDeviceIdleThatTheDefaultWouldFill) {
  const ResultTable table = table_of({won_by(1 << 20, config(8, 1024))});
  EXPECT_EQ(table.answer({1 << 16}).match, Match::nearest);
  EXPECT_EQ(table.answer({1 << 13}).match, Match::fallback);
  Result far_ahead = won_by(1 << 20, config(8, 1024));
  far_ahead.default_time_us = 400;
  EXPECT_EQ(table_of({far_ahead}).answer({1 << 13}).match, Match::nearest);
}

TEST(OwnLaunch, YieldsOnlyToAMeasuredAnswerThatRestsOnNoGuess) {
  const auto kept = [](const std::vector<Result>& results, const std::string& patch,
                       std::int64_t n = 4096, std::int64_t items = 4096) {
    const ResultTable table = table_of(results, patch);
    const Launch own{1, {items, 1, 1}, Extent{128, 1, 1}};
    return reason_to_keep(own, table.kernel().manifest, table.answer({n})) != nullptr;
  };
  Result result = won_by(4096, config(1, 64));
  EXPECT_TRUE(kept({}, "{}"));
  EXPECT_FALSE(kept({result}, kTile));
  const std::string scalar = R"({"guessed": {"n": "n"}})";
  EXPECT_FALSE(kept({result}, scalar));
  EXPECT_TRUE(kept({result}, scalar, 4000));
  Json both = Json::parse(kTile);
  both.update(Json::parse(scalar));
  EXPECT_TRUE(kept({result}, both.dump()));
  EXPECT_TRUE(kept({result}, R"j({"guessed": {"global": ["ceil_div(n, WPI)"]}})j", 4096, 1024));
  result.one_group = true;
  EXPECT_TRUE(kept({result}, kTile));
}

TEST(Answer, IsStaleUnderAnotherDriver) {
  Result result = won_by(4096, config(8, 64));
  result.driver = "0";
  EXPECT_TRUE(table_of({result}).answer({4096}).stale);
}

TEST(Answer, IsRefusedWhereTheDefaultIsKnownToFail) {
  Result broken{
      .size = {4096}, .verdict = Result::Verdict::broken, .warning = "it crashed", .driver = "1"};
  EXPECT_THAT(error_of([&] { std::ignore = table_of({broken}).answer({5}); }),
              HasSubstr("it crashed"));
  broken.driver = "0";
  EXPECT_EQ(table_of({broken}).answer({4096}).match, Match::fallback);
}

TEST(Export, CarriesResultsAndWithholdsPrivateSource) {
  const auto table = std::make_shared<const ResultTable>(table_of({won_by(4096, config(8, 64))}));
  const Json open = write_export({table}, false);
  const auto read = read_export(Field(open, ""), "k", a_gpu());
  EXPECT_EQ(read->write_answer(read->answer({99})), table->write_answer(table->answer({99})));
  EXPECT_EQ(read->kernel().source, "");
  EXPECT_TRUE(read_export(Field(open, ""), "k", a_gpu("Another"))->results().empty());
  EXPECT_EQ(read_export(Field(open, ""), "other", a_gpu()), nullptr);

  Json whole = write_export({table}, true);
  EXPECT_EQ(read_export(Field(whole, ""), "k", a_gpu())->kernel().source, table->kernel().source);
  whole["kernels"][0]["source"] = "edited";
  EXPECT_THAT(error_of([&] { read_export(Field(whole, ""), "k", a_gpu()); }),
              HasSubstr("not the one that was tuned"));
}

}  // namespace
}  // namespace ndtune::testing
