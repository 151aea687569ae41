// Variants from the search to the lookup, on a scripted device.

#include <cmath>

#include "tests/support/helpers.h"
#include "tests/support/scripted_executor.h"
#include "tuner/exchange/archive.h"
#include "tuner/lookup/export.h"
#include "tuner/pipeline/run.h"

namespace ndtune::testing {
namespace {

constexpr const char* kVariantCode = "the generated code";

/// Four logical items per item, in a group of at most 256, are best unless a test says otherwise.
class Variants : public ::testing::Test {
 protected:
  Variants() {
    executor.time_us = [this](const Config& c) {
      if (c.is_own_source()) return own_us(c);
      const double large_group = c.local.value_or(Extent{})[0] > 256 ? 10 : 0;
      return best_us + 5 * std::abs(std::log2(c.variant.items[0]) - 2) + large_group;
    };
  }

  static std::shared_ptr<const Kernel> kernel_with(const Json& params) {
    const Json patch = {
        {"code", "__kernel void k(__global float* out, uint n) { out[get_global_id(0)] = WPI; }"},
        {"params", params},
        {"global", {"n"}},
        {"guarded", false}};
    return std::make_shared<Kernel>(a_package(patch.dump()).kernel);
  }

  [[nodiscard]] ResultTable table_of(const Json& stored) const {
    return {kernel, a_gpu(), {read_result(Field(stored, ""), kernel->manifest)}, sources};
  }
  Json stored_run() {
    journal.phases.clear();
    executor.screened.clear();
    const RunOutcome run = tune(executor, kernel->manifest, a_gpu(), request, journal);
    searched = run.searched;
    return write_result(run.result, kernel->manifest);
  }
  ResultTable go() { return table_of(stored_run()); }
  void become_recheck() {
    request.incumbent = go().results().front();
    request.recheck = true;
  }
  static bool serves_variant(const ResultTable& table, std::int64_t n) {
    return !table.answer({n}, Sources::any).config.is_own_source();
  }
  static std::string why_none(const ResultTable& table) {
    return table.why_unrewritten(table.answer({4096}, Sources::any));
  }

  std::shared_ptr<const Kernel> kernel = kernel_with(nullptr);
  VariantSources sources;
  RunRequest request{.size = {4096}, .variants = {.source = sources.add(kVariantCode)}};
  std::function<double(const Config&)> own_us = [](const Config&) { return 100; };
  double best_us = 50;
  bool searched = false;
  ScriptedExecutor executor;
  ListJournal journal;
};

TEST_F(Variants, AreServedOnlyWithTheVerifiedCode) {
  const ResultTable table = go();
  const Answer answer = table.answer({4096}, Sources::any);
  EXPECT_EQ(answer.config.variant.items[0], 4);
  EXPECT_TRUE(answer.verified);
  EXPECT_EQ(table.write_answer(answer)["code"], kVariantCode);
  EXPECT_TRUE(table.answer({4096}).config.is_own_source());
  EXPECT_THAT(table.write_answer(table.answer({4099}, Sources::any))["options"].get<std::string>(),
              HasSubstr("-DNDTUNE_END_X=4099"));

  VariantSources another;
  another.add("other code");
  EXPECT_FALSE(serves_variant({kernel, a_gpu(), table.results(), another}, 4096));
}

TEST_F(Variants, ShareOneSearchRaceAndVerificationWithTheOwnSource) {
  request.exhaustive = true;
  own_us = [](const Config& c) { return c.local == Extent{32, 1, 1} ? 97 : 100; };
  const ResultTable table = go();
  EXPECT_THAT(journal.phases, ElementsAre("reference", "search", "final", "verification"));
  EXPECT_TRUE(serves_variant(table, 4096));
  EXPECT_EQ(table.answer({4096}).config.local, (Extent{32, 1, 1}));
}

TEST_F(Variants, NeedTwiceTheLeastGain) {
  best_us = 99.3;
  EXPECT_EQ(why_none(go()), "no variant was faster");
  best_us = 98.7;
  EXPECT_TRUE(serves_variant(go(), 4096));
}

TEST_F(Variants, ThatAreSlowerServeOnlySizesThatNeedPadding) {
  best_us = 120;
  const ResultTable table = go();
  EXPECT_FALSE(serves_variant(table, 4096));
  EXPECT_FALSE(serves_variant(table, 1 << 20));
  EXPECT_TRUE(serves_variant(table, 4099));
}

TEST_F(Variants, ThatAreWrongAreNeverServed) {
  executor.outcome = [](const Config& c, const Size&, Order) {
    return c.is_own_source() ? Outcome::ok : Outcome::wrong;
  };
  const ResultTable table = go();
  EXPECT_TRUE(table.answer({4096}, Sources::any).verified);
  EXPECT_EQ(why_none(table), "its variants failed as wrong");
  EXPECT_FALSE(serves_variant(table, 4099));
}

TEST_F(Variants, ThatFailAtAnAwkwardSizeStayAtTheirOwn) {
  executor.outcome = [](const Config& c, const Size& size, Order) {
    return !c.is_own_source() && size[0] != 4096 ? Outcome::wrong : Outcome::ok;
  };
  const ResultTable table = go();
  EXPECT_TRUE(serves_variant(table, 4096));
  EXPECT_FALSE(serves_variant(table, 4099));
}

TEST_F(Variants, AreSearchedAgainIfVerificationStrikesOutTheirParams) {
  kernel = kernel_with({{"WPI", {1, 2}}});
  request.exhaustive = true;
  own_us = [](const Config& c) { return c.params[0] == 2 ? 80 : 100; };
  executor.fails_on = [](const Config& c, const Size&, const DataSet& data) {
    return c.params[0] == 2 && data != DataSet{};
  };
  const ResultTable table = go();
  EXPECT_TRUE(serves_variant(table, 4096));
  EXPECT_THAT(table.answer({4096}, Sources::any).config.params, ElementsAre(1));
}

TEST_F(Variants, AreNotTriedWhereTheirCodeDoesNotHoldAndTheResultSaysWhy) {
  request.variants.holds_for = [](const std::vector<std::int64_t>&) { return false; };
  EXPECT_THAT(why_none(go()), HasSubstr("params"));
  for (const Config& screened : executor.screened) EXPECT_TRUE(screened.is_own_source());
  request.variants = {.refusal = "it uses a barrier"};
  EXPECT_EQ(why_none(go()), "it uses a barrier");
}

TEST_F(Variants, AreConfirmedByARetuneAndSearchedForIfTheResultHasNone) {
  become_recheck();
  best_us = 52;
  const ResultTable confirmed = go();
  EXPECT_NEAR(confirmed.answer({4096}, Sources::any).finalist->time_us, 52, 0.1);
  EXPECT_TRUE(executor.screened.empty());
  EXPECT_FALSE(searched);

  Result without = confirmed.results().front();
  without.drop_variants();
  without.variants = {};
  request.incumbent = without;
  EXPECT_TRUE(serves_variant(go(), 4096));
  EXPECT_TRUE(searched);
}

TEST_F(Variants, AreSearchedAgainByARetuneThatHasOtherCode) {
  become_recheck();
  request.variants.source = sources.add("newer code");
  const ResultTable table = go();
  EXPECT_TRUE(searched);
  EXPECT_EQ(table.write_answer(table.answer({4096}, Sources::any))["code"], "newer code");
}

TEST_F(Variants, AreNotConfirmedOnceTheirCodeNoLongerHolds) {
  become_recheck();
  request.variants.holds_for = [](const std::vector<std::int64_t>&) { return false; };
  EXPECT_FALSE(serves_variant(go(), 4096));
}

TEST_F(Variants, StayWhilePinnedEvenIfTheyHaveBecomeSlower) {
  Result pinned = go().results().front();
  pinned.pinned = true;
  request.incumbent = pinned;
  best_us = 120;
  EXPECT_EQ(go().answer({4096}, Sources::any).config, pinned.finalists.front().config);
  EXPECT_TRUE(executor.screened.empty());
}

TEST_F(Variants, FromReleasesThatStoredNoCodeAreKeptWholeButSearchedAgain) {
  Json old = stored_run();
  for (Json& finalist : old["rewritten"]["finalists"]) finalist["rewrite"].erase("code_hash");
  old["rewritten"]["default_time_us"] = 101.5;
  const ResultTable table = table_of(old);
  const Result result = table.results().front();
  EXPECT_EQ(write_result(result, kernel->manifest), old);
  EXPECT_FALSE(serves_variant(table, 4096));
  EXPECT_TRUE(table.answer({4096}, Sources::any).verified);
  EXPECT_TRUE(table.needs_check(result));

  request.incumbent = result;
  request.recheck = true;
  const ResultTable renewed = go();
  EXPECT_TRUE(serves_variant(renewed, 4096));
  EXPECT_FALSE(renewed.needs_check(renewed.results().front()));
}

TEST_F(Variants, TravelSealedWhereTheSourceIsWithheld) {
  const auto table = std::make_shared<const ResultTable>(go());
  const SourceId id = request.variants.source;
  const Json withheld = write_export({table}, false);
  EXPECT_THAT(withheld.dump(), Not(HasSubstr(kVariantCode)));
  const auto read = read_export(Field(withheld, ""), "k", a_gpu());
  EXPECT_TRUE(serves_variant(*read, 4096));
  EXPECT_EQ(read->variants().code(id), nullptr);
  EXPECT_EQ(read->variants().code(id, kernel->source + " "), nullptr);
  EXPECT_EQ(*read->variants().code(id, kernel->source), kVariantCode);

  const Field head(withheld, "");
  const KernelArchive archive =
      read_archive(head["kernels"].items()[0], head, [&](const std::string&) { return kernel; });
  EXPECT_EQ(*archive.package.variants.code(id), kVariantCode);

  Json whole = write_export({table}, true);
  EXPECT_EQ(*read_export(Field(whole, ""), "k", a_gpu())->variants().code(id), kVariantCode);
  whole["kernels"][0]["variants"][format_source_id(id)]["code"] = "other code";
  EXPECT_THAT(error_of([&] { read_export(Field(whole, ""), "k", a_gpu()); }),
              HasSubstr("not the one that was tuned"));
}

}  // namespace
}  // namespace ndtune::testing
