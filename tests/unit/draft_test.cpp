#include "tuner/model/draft.h"

#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

Json drafted(const std::string& source, const std::string& entry = "") {
  return draft_manifest(source, entry, "k.cl").manifest;
}

TEST(Draft, FindsBoundsWhateverTheirOrder) {
  EXPECT_EQ(
      drafted(R"(
    #define REAL float
    typedef unsigned char byte;
    __kernel __attribute__((vec_type_hint(float))) void shade(__global const byte* restrict in,
        global REAL* out, const int rows, unsigned int cols, REAL gain) {
      const int x = get_global_id(0), y = get_global_id(1);
      if (y >= rows || x >= cols) return;
    })"),
      Json::parse(
          R"({"name": "shade", "sizes": [{"nx": 1024, "ny": 1024}], "global": ["nx", "ny"], "guarded": true,
      "args": [{"name": "in", "type": "uchar", "count": "nx * ny"}, {"name": "out", "type": "float", "count": "nx * ny"},
               {"name": "rows", "type": "int", "value": "ny"}, {"name": "cols", "type": "uint", "value": "nx"},
               {"name": "gain", "type": "float", "value": 0.5}],
      "guessed": {"global": ["nx", "ny"]}})"));
}

TEST(Draft, SeesPartialsAndTheLackOfAGuard) {
  const Json manifest = drafted(
      "kernel void s(global int* p, local int* t, int length) { p[get_group_id(0)] = length; }");
  EXPECT_EQ(manifest["guarded"], false);
  EXPECT_EQ(manifest["args"][0]["check"], "sum");
  EXPECT_EQ(manifest["args"][1]["local"], "lx * ly * lz");
  EXPECT_EQ(manifest["args"][2]["value"], "n");
}

TEST(Draft, SaysWhatItCannotDo) {
  const std::string two =
      "kernel void a(global int* p); kernel void a(global int* p) {} void h() {} kernel void "
      "b(image2d_t i) {}";
  EXPECT_THAT(error_of([&] { drafted(two); }), HasSubstr("one of a, b with --entry"));
  EXPECT_THAT(error_of([&] { drafted(two, "b"); }), HasSubstr("\"image2d_t\""));
  EXPECT_EQ(drafted(two, "a")["name"], "a");
}

RC_GTEST_PROP(Draft, GivesAManifestOrAnInputErrorForAnyText, ()) {
  const auto pieces = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
      "kernel void k(", "global int* p", "int n", ",", ")", "(", "{", "}", "[", ";", "\n#define ",
      "typedef", "i = get_global_id(1)", "i < n"));
  Json manifest;
  const std::string error =
      error_of([&] { manifest = drafted(fmt::format("{}", fmt::join(pieces, " "))); });
  RC_ASSERT(manifest.contains("args") || error.starts_with("k.cl"));
}

}  // namespace
}  // namespace ndtune::testing
