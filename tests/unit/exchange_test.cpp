#include "server/store/claim_rows.h"
#include "server/store/importer.h"
#include "server/store/prior_rows.h"
#include "tests/support/helpers.h"
#include "tuner/base/daemon_address.h"
#include "tuner/exchange/foreign_reader.h"
#include "tuner/exchange/json_stream.h"
#include "tuner/exchange/reports.h"

namespace ndtune::testing {
namespace {

Record a_record(std::int64_t n, std::int64_t at, std::int64_t wpi = 2) {
  return {a_gpu(),
          {.size = {n},
           .finalists = {{config(wpi, 64), 1}},
           .driver = "1",
           .at = Timestamp(std::chrono::seconds(at))}};
}

struct Host {
  TemporaryFolder folder;
  Database database{folder / "ndtune.db"};
  Catalog catalog{database};
  KernelPackage package = a_package();

  Json take(const std::vector<Record>& records) {
    Json counts;
    in_batches({package, "api", records}, true, [&](const Json& batch) {
      counts = import_archive(database, catalog, dump_json(batch), false);
    });
    return counts;
  }
  std::vector<Result> results() { return catalog.table("k", "")->results(); }
};

RC_GTEST_PROP(Import, LeavesTheNewestResultWhateverTheOrder, ()) {
  static Host host;
  static std::int64_t n = 0;
  ++n;
  const auto times = *rc::gen::resize(4, rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(
                                             rc::gen::resize(100, rc::gen::inRange(1, 6)))));
  for (const int at : times) host.take({a_record(n, at, 1 << (at % 4))});
  const Result kept = host.results().back();
  RC_ASSERT(kept.at.time_since_epoch().count() == std::ranges::max(times));
  RC_ASSERT(kept.finalists[0].config.params[0] == 1 << (std::ranges::max(times) % 4));
}

TEST(Import, KeepsPinsWinnersAndResultsOfTheDriverHere) {
  const Result held = a_record(1, 10).result;
  Result offered = a_record(1, 20).result;
  EXPECT_TRUE(supersedes(offered, held, "1"));
  EXPECT_FALSE(supersedes(a_record(1, 5).result, held, "1"));
  Result pinned = held;
  pinned.pinned = true;
  EXPECT_FALSE(supersedes(offered, pinned, "1"));
  EXPECT_TRUE(supersedes(pinned, held, "1"));
  offered.driver = "2";
  EXPECT_FALSE(supersedes(offered, held, "1"));
  EXPECT_TRUE(supersedes(offered, held, ""));
  offered.finalists.clear();
  EXPECT_FALSE(supersedes(offered, held, ""));
}

TEST(Import, PagesHoldEveryRecordOnce) {
  Host host;
  std::vector<Record> records;
  for (std::int64_t n = 1; n <= 10; ++n) {
    records.push_back(a_record(n, 1));
    records.back().device = a_gpu(n % 2 == 0 ? "A" : "B");
  }
  host.take(records);
  for (const std::string& device : {std::string(), a_gpu("A").id, a_gpu("B").id}) {
    std::multiset<std::int64_t> seen;
    RecordQuery query{.device = device};
    do {
      query.after = host.database.read([&](Sql& sql) {
        return visit_records(sql, host.package.kernel, query, [&](const Record& record) {
          seen.insert(record.result.size[0]);
          return seen.size() % 3 != 0;
        });
      });
    } while (!query.after.empty());
    EXPECT_EQ(seen.size(), device.empty() ? 10 : 5);
    EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), seen.size());
  }
}

TEST(Claims, HoldOtherNodesOffUntilTheyEnd) {
  Host host;
  host.database.write([](Sql& sql) {
    const auto claim = [&](const char* work, const char* node, int second) {
      const Timestamp at{std::chrono::seconds(second)};
      return claim_work(sql, work, node, at, at + std::chrono::seconds(10));
    };
    EXPECT_TRUE(claim("w", "a", 0));
    EXPECT_TRUE(claim("x", "b", 0));
    EXPECT_TRUE(claim("w", "a", 5));
    EXPECT_FALSE(claim("w", "b", 14));
    EXPECT_TRUE(claim("w", "b", 15));
  });
}

std::vector<ForeignPrior> read_cache(std::string_view text) {
  ForeignReader reader;
  const Json head = JsonStream{.origin = "cache.json",
                               .long_members = {"cache"},
                               .on_piece = [&](const std::string&, const Field& entry,
                                               const Json&) { reader.add_cache_entry(entry); },
                               .open_member = "cache"}
                        .read(text);
  return reader.finish(Field(head, "cache.json"), "");
}

constexpr std::string_view kCache = R"({"device_name": "Other", "kernel_name": "k",
  "problem_size": 4096, "tune_params_keys": ["block_size_x", "wpi", "unroll"], "cache": {
  "a": {"block_size_x": 32, "wpi": 2, "unroll": 0, "time": 0.5, "compile_time": 7},
  "b": {"block_size_x": 32, "wpi": 2, "unroll": 1, "time": 0.25},
  "c": {"block_size_x": 64, "wpi": 4, "unroll": 0, "time": "RuntimeFailedConfig"}}})";

TEST(ForeignPriors, BecomeTrialsWithLocalSizes) {
  ForeignPrior prior = read_cache(kCache).at(0);
  EXPECT_EQ(write_prior(read_prior(Field(write_prior(prior), ""))), write_prior(prior));
  const std::vector<Trial> trials = prior.as_trials(a_package().kernel.manifest);
  ASSERT_EQ(trials.size(), 2);
  EXPECT_EQ(trials[0].config, config(2, 32));
  EXPECT_EQ(trials[0].time_us, 250);
  EXPECT_FALSE(trials[1].ok());
  const auto tied = a_package(R"({"params": {"BX": [64, 32]}, "local": ["BX"]})");
  EXPECT_THAT(prior.as_trials(tied.kernel.manifest).at(0).config.params, ElementsAre(2, 32));
  prior.kernel.clear();
  EXPECT_TRUE(prior.as_trials(a_package().kernel.manifest).empty());  // it has no `unroll`
}

TEST(ForeignPriors, ACacheMayEndAnywhereAfterItsFirstEntry) {
  for (std::size_t length = kCache.find(",\n  \"b\""); length <= kCache.size(); ++length) {
    const std::string_view start = kCache.substr(0, length);
    EXPECT_EQ(read_cache(start).at(0).rows.size(),
              std::min<std::ptrdiff_t>(std::ranges::count(start, '}'), 3));
  }
  EXPECT_THAT(error_of([] { read_cache(kCache.substr(0, 60)); }), HasSubstr("not valid"));
}

TEST(ForeignPriors, ThinningKeepsTheFastestAndTheSpread) {
  ForeignPrior prior;
  for (int i = 20000; i > 0; --i) prior.rows.push_back({{}, i});
  prior.thin();
  ASSERT_EQ(prior.rows.size(), ForeignPrior::kMostRows);
  EXPECT_EQ(prior.rows[999].time_us, 1000);
  EXPECT_GT(prior.rows.back().time_us, 19900);
}

TEST(Csv, TextNeverStartsAFormula) {
  EXPECT_EQ(csv_text("=1+1"), "\"'=1+1\"");
  EXPECT_EQ(csv_text("\t@a \"b\";-c\r\n+d"), "\" '@a \"\"b\"\";'-c  +d\"");
}

TEST(Urls, HaveASchemeOrAPort) {
  const auto read = [](const std::string& url) {
    const auto found = parse_url(url);
    return found
               ? fmt::format("{} {} {}", found->secure, found->endpoint.host, found->endpoint.port)
               : "";
  };
  EXPECT_EQ(read("https://central/"), "true central 443");
  EXPECT_EQ(read("HTTPS://[::1]:8443"), "true ::1 8443");
  EXPECT_EQ(read("http://[::1]"), "false ::1 80");
  EXPECT_EQ(read("node:7878"), "false node 7878");
  for (const char* url : {"", "central", "https://", "ftp://a:1", "https://a/b", "https://u@a"})
    EXPECT_EQ(read(url), "") << url;
}

}  // namespace
}  // namespace ndtune::testing
