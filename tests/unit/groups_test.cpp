#include "tuner/model/groups.h"

#include "tests/support/helpers.h"
#include "tuner/model/settings.h"
#include "tuner/search/kernel_space.h"

namespace ndtune::testing {
namespace {

using ::testing::IsEmpty;

/// A kernel with this body, and with `l` and `m` for its local ids.
Manifest with_body(const std::string& body, Json patch = Json::object()) {
  patch["code"] =
      "#define TS 16\n#define R 8\n__kernel void k(__global float* out, uint n) {"
      "const int l = get_local_id(0), m = get_local_id(1);" +
      body + "}";
  patch["params"] = nullptr;
  if (!patch.contains("global")) patch["global"] = {"n"};
  return a_package(patch.dump()).kernel.manifest;
}

std::vector<std::int64_t> searched(const Manifest& manifest) {
  return kernel_space(manifest, a_gpu().limits, {4096}, true).axes.back().values;
}

TEST(Groups, AreReadFromArraysAndComparisons) {
  const auto likeliest = [](const std::string& body, std::size_t dimensions = 1) {
    return likeliest_group(
        with_body(body, {{"global", std::vector<std::string>(dimensions, "n")}}));
  };
  EXPECT_EQ(likeliest("local float s[256 + 2]; s[l + 1] = 0;"), (Extent{256, 1, 1}));
  EXPECT_EQ(likeliest("local float s[512]; s[2 * l] = 0;"), (Extent{256, 1, 1}));
  EXPECT_EQ(likeliest("local float s[96]; s[l] = 0;"), (Extent{96, 1, 1}));
  EXPECT_EQ(likeliest("local float warps[8]; warps[l / 32] = 0;"), (Extent{64, 1, 1}));
  EXPECT_EQ(likeliest("local int h[512]; for (int i = l; i < 512; i += 64) h[i] = 0;"),
            (Extent{64, 1, 1}));
  EXPECT_EQ(likeliest("if (l < 200) out[l] = 0;"), (Extent{256, 1, 1}));
  EXPECT_EQ(likeliest("local int a[TS][TS], b[TS][TS]; b[m][l] = 0;", 2), (Extent{16, 16, 1}));
  EXPECT_EQ(likeliest("local int t[32][33]; t[m][l] = t[l][m];", 2), (Extent{32, 32, 1}));
  EXPECT_EQ(likeliest("local int t[TS + 2 * R][TS + 2 * R]; t[m + R][l + R] = 0;", 2),
            (Extent{16, 16, 1}));
  EXPECT_EQ(likeliest("local int t[TS * TS]; int i = m * TS + l; t[i] = 0;", 2),
            (Extent{16, 16, 1}));
}

TEST(Groups, ArePowersOfTwoUnlessTheUserSinglesOthersOut) {
  EXPECT_THAT(searched(with_body("", {{"constraints", {"lx > 60 && lx <= 300"}}})),
              ElementsAre(64, 128, 256));
  EXPECT_THAT(searched(with_body("", {{"constraints", {"lx % 96 == 0 && lx < 300"}}})),
              ElementsAre(96, 192, 288));
  EXPECT_EQ(searched(with_body("local float s[130]; s[l + 1] = 0;")).back(), 128);
}

TEST(Groups, AreNeverLeftToTheDriver) {
  const Manifest tiled = with_body("local float s[256]; s[l] = 0;", {{"guarded", false}});
  EXPECT_FALSE(plan_launch(tiled, a_gpu().limits, {4096}, {}));
  EXPECT_EQ(require_default(tiled, a_gpu(), {4096}).local, (Extent{256, 1, 1}));
  const Config bent = require_default(tiled, a_gpu(), {1000});
  EXPECT_EQ(bent.local, (Extent{8, 1, 1}));
  EXPECT_TRUE(departs_from_its_group(tiled, a_gpu().limits, tiled.reference, bent));
}

TEST(Groups, MatterWhereverTheCompilerCannotRuleThatOut) {
  const auto matters = [](const std::string& code) {
    return a_package(Json{{"code", code}}.dump()).kernel.manifest.group_matters();
  };
  const std::string other = "kernel void other() { barrier(0); }\n";
  EXPECT_FALSE(matters(other + "kernel void k(global int* out, uint n) { atomic_inc(out); }"));
  EXPECT_TRUE(
      matters("int id() { return get_local_id(0); } kernel void k(int a, int b) { id(); }"));
  EXPECT_FALSE(matters(other + "#define HEAD(name) kernel void name(int a, int b)\nHEAD(k) {}"));
  EXPECT_TRUE(matters(other + "kernel void k(int a, int b) { only_the_driver_knows(); }"));
  for (const std::string test : {"WPI == 8", "defined(__NV_CL_C_VERSION)", "!defined(cl_khr_fp64)"})
    EXPECT_TRUE(matters("kernel void k(int a, int b) {\n#if " + test + "\nbarrier(0);\n#endif\n}"))
        << test;
}

TEST(Groups, AreKnownToAClientThatLacksTheSource) {
  const Kernel kernel =
      a_package(
          R"({"code": "kernel void k(int a, int b) { local int s[N][32]; s[0][get_local_id(0)] = 1; }",
                    "sizes": [{"n": 64, "N": 2}]})")
          .kernel;
  const Manifest read = read_kernel(Field(write_kernel(kernel, false), "")).manifest;
  EXPECT_TRUE(read.group_matters());
  EXPECT_THAT(read.groups.likely, ElementsAre(Extent{32, 1, 1}));
  EXPECT_EQ(build_options(read.reference, read, {64, 3}), "-DN=3");
}

TEST(SizeVariables, AreMacrosOnlyWhereTheSourceExpectsOne) {
  const auto is_macro = [](const std::string& code) {
    const Json patch = {{"code", code + "\nkernel void k(int a, int b) {}"},
                        {"sizes", {{{"n", 1}, {"N", 3}}}}};
    return a_package(patch.dump()).kernel.manifest.is_macro(1);
  };
  EXPECT_TRUE(is_macro("int f() { return N; }"));
  EXPECT_TRUE(is_macro("#ifndef N\n#define N 4\n#endif\nint f() { return 2 * N; }"));
  EXPECT_FALSE(is_macro("#define N 4\nint f() { return N; }"));
  EXPECT_FALSE(is_macro("int f(const int N) { return N; }"));
  EXPECT_FALSE(is_macro("int f() { int a, N = 2; return N; }"));
  EXPECT_FALSE(is_macro("\n#define TWICE(N) (2 * N)\n"));
}

TEST(Guesses, StandUntilTheirValueIsEdited) {
  const auto guessed = [](const std::string& patch) {
    return a_package(patch).kernel.manifest.guessed;
  };
  EXPECT_TRUE(guessed(R"({"guessed": {"n": "n"}})").scalar);
  EXPECT_FALSE(guessed(R"({"guessed": {"n": 1, "gone": 1}})").scalar);
  const Guesses old = guessed(R"({"description": "Guessed by ndtune init: the size; bins is 1.",
      "args": [{"name": "out", "type": "int", "count": "n"}, {"name": "bins", "type": "int", "value": 1}]})");
  EXPECT_TRUE(old.scalar && old.global && !old.count);
}

TEST(ProgramVariables, KeepAKernelFromASecondProgram) {
  const auto objection = [](const std::string& head, const std::string& body = "") {
    const Json patch = {{"code", head + "\nkernel void k(global int* p, int n) {" + body +
                                     "p[get_global_id(0)] = 1; }"},
                        {"options", "-cl-std=CL2.0"},
                        {"global", {"n"}}};
    return a_package(patch.dump()).kernel.unrewritten;
  };
  for (const char* head :
       {"__global float gain = 1.0f;", "int table[4];", "struct S { int a; } s;"})
    EXPECT_THAT(objection(head), HasSubstr("variable of its own")) << head;
  EXPECT_THAT(objection("", "static global int calls;"), HasSubstr("variable of its own"));
  EXPECT_THAT(objection("constant int t[2][2] = {{1, 2}, {3, 4}}; typedef struct { int a; } T;"
                        "struct S { int a; }; enum { A, B }; const sampler_t s = 0;"
                        "static inline float f(float x); float f(float x) { return x; }"),
              IsEmpty());
}

RC_GTEST_PROP(Groups, CanBeReadFromAnyText, ()) {
  const auto pieces = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
      "local float s", "[", "]", "s", "l", "m", "<", ">", "=", "(", ")", "TS", "0", "99999", "+",
      "2 *", ";", ",", "get_local_id", "n"));
  const Manifest manifest = with_body(fmt::format("{}", fmt::join(pieces, " ")));
  for (const Extent& group : manifest.groups.likely) RC_ASSERT(group[0] >= 1 && group[1] == 1);
}

RC_GTEST_PROP(Padding, NeverTakesAnIndexPast32Bits, ()) {
  const std::int64_t bound = std::int64_t{1} << *rc::gen::element(31, 32);
  const std::int64_t n = bound - *rc::gen::inRange(1, 3000);
  const Config tried = config(*rc::gen::element(1, 2, 8), *rc::gen::inRange(4, 1025));
  const auto plan = plan_launch(a_package().kernel.manifest, a_gpu().limits, {n}, tried);
  const std::int64_t step = tried.params[0] * (*tried.local)[0];
  RC_ASSERT(plan.has_value() == ((n + step - 1) / step * step <= bound));
}

}  // namespace
}  // namespace ndtune::testing
