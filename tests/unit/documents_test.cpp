#include "tuner/lookup/documents.h"
#include "tests/support/helpers.h"
#include "tuner/model/settings.h"

namespace ndtune::testing {
namespace {

TEST(Documents, AnAnswerWithEveryFieldIsWrittenAsItWasRead) {
  const Json json = Json::parse(R"({
    "kernel": "k", "device": "d", "size": {"ny": 2, "nx": 3}, "match": "nearest",
    "verified": false, "stale": true, "params": {"WPI": 8}, "options": "-DWPI=8",
    "launches": [{"entry": "a", "global": [64, 2], "local": [32, 1], "args": ["out"]},
                 {"entry": "b", "global": [1], "local": null}],
    "counts": {"scratch": 256}, "values": {"n": -4, "v": [1.0, 18446744073709551615]},
    "source_hash": "9f2c",
    "measured": {"size": {"ny": 4, "nx": 4}, "time_us": 4.0, "default_time_us": 9.8,
                 "at": "2024-01-02T14:00:00Z"},
    "pinned": true, "warning": "a race",
    "rewrite": {"work_per_item": [2, 1], "contiguous": true, "overlap": false},
    "code": "source", "unrewritten": ""
  })");
  EXPECT_EQ(write_answer_document(read_answer_document(Field(json, "an answer"))).dump(),
            json.dump());
}

TEST(Documents, ANamedConfigIsWrittenLikeItsConfig) {
  const Manifest manifest = a_package().kernel.manifest;
  Config rewritten = config(4, 32);
  rewritten.variant = {source_id("code"), {8, 1, 1}, true, false};
  for (const Config& original : {config(2, 64), Config{{1}, {}}, rewritten}) {
    const NamedConfig named = name_config(original, manifest);
    const Json json = write_config(original, manifest);
    EXPECT_EQ(write_named_config(named).dump(), json.dump());
    EXPECT_EQ(read_named_config(Field(json, "a configuration")), named);
    EXPECT_EQ(resolve_config(named, manifest), original);
  }
}

}  // namespace
}  // namespace ndtune::testing
