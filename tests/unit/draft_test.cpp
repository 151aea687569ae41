#include "tuner/compiler/draft/draft.h"

#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

Json drafted(const std::string& source, const std::string& entry = "") {
  return draft_manifest(source, "", entry, "k.cl").manifest;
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

TEST(Draft, CountsFromIndicesAndSizesFromLoops) {
  const Json product = drafted(R"(
    kernel void mm(global float* a, global float* b, global float* c, int ni, int nj, int nk) {
      int j = get_global_id(0), i = get_global_id(1);
      if (i < ni && j < nj) for (int k = 0; k < nk; k++) c[i * nj + j] += a[i * nk + k] * b[k * nj + j];
    })");
  EXPECT_EQ(product["sizes"][0], Json::parse(R"({"nx": 512, "ny": 512, "nk": 512})"));
  EXPECT_EQ(product["args"][0]["count"], "nk * ny");
  EXPECT_EQ(product["args"][1]["count"], "nk * nx");
  EXPECT_EQ(product["guessed"].size(), 1);

  const auto count = [](const std::string& body) {
    return drafted(
        "kernel void k(global int* p, global int* q, int n) { int i = get_global_id(0);" + body +
        "}")["args"][0]["count"];
  };
  EXPECT_EQ(count("q[i] = p[2 * i] + p[2 * i + 1];"), "2 * n");
  EXPECT_EQ(count("if (i < n) q[i] = p[i + 3];"), "n + 3");
  EXPECT_EQ(count("if (i < n - 1) q[i] = p[i + 1];"), "n");
  EXPECT_EQ(count("q[i] = vload4(i, p).x;"), "4 * n");
  EXPECT_EQ(count("for (int j = 0; j < 9; ++j) q[i] += p[j];"), 9);
  EXPECT_EQ(count("for (int j = 0; j < 3; ++j) { p[i] = 0; i += n; }"), "3 * n");
  EXPECT_EQ(count("p += i; for (int j = 0; j < 3; ++j) p += n; *p = 0;"), "4 * n");
  EXPECT_EQ(
      count(
          "i = get_group_id(0) * 2 * get_local_size(0) + get_local_id(0); if (i < n) q[i] = p[i];"),
      "n");
  EXPECT_EQ(count("q[i] = p[i % 7] + p[i];"), "max(7, n)");
}

TEST(Draft, TrustsAGuardOnlyIfItCoversEveryAccess) {
  const auto guarded = [](const std::string& body) {
    return drafted("kernel void k(global int* p, int n) {" + body + "}")["guarded"];
  };
  EXPECT_EQ(
      guarded(
          "int i = get_group_id(0) * get_local_size(0) + get_local_id(0); if (n > i) p[i] = 1;"),
      true);
  EXPECT_EQ(guarded("int i = get_global_id(0); if (i <= n - 1) p[i] = 1;"), true);
  EXPECT_EQ(guarded("int i = get_global_id(0); p[i] = 0; if (i < n) p[i] = 1;"), false);
  EXPECT_EQ(guarded("int i = get_global_id(0); if (i <= n) p[i] = 1;"), false);
}

TEST(Draft, SizesLocalBuffersByTheirIndices) {
  const auto local = [](const std::string& body) {
    return drafted("kernel void k(local int* t, global int* p) { int l = get_local_id(0);" + body +
                   "}")["args"][0]["local"];
  };
  EXPECT_EQ(
      local("for (int s = get_local_size(0) / 2; s > 0; s /= 2) if (l < s) t[l] += t[l + s];"),
      "lx * ly * lz");
  EXPECT_EQ(local("t[2 * l + 1] = 0;"), "max(2 * lx, lx * ly * lz)");
}

TEST(Draft, FindsTheWorkPerItemBehindAGuard) {
  const Json manifest = drafted(
      "#ifndef W\n#define W 4\n#endif\nkernel void k(global int* p, int n) {"
      "for (int j = 0; j < W; ++j) { int i = get_global_id(0) * W + j; if (i < n) p[i] = 1; } }");
  EXPECT_EQ(manifest["params"]["W"], Json({4, 1, 2, 8}));
  EXPECT_EQ(manifest["global"], Json({"ceil_div(n, W)"}));
  EXPECT_EQ(manifest["guarded"], true);
  EXPECT_EQ(manifest["args"][0]["count"], "n");
  EXPECT_EQ(manifest["sizes"][0]["n"], 1 << 22);
}

TEST(Draft, TakesNeitherARadiusForASizeNorOpenCLsOwnMacrosForParams) {
  const Json manifest = drafted(
      "#define WIDE (defined(cl_khr_fp64) && INT_MAX > 1)\n#if WIDE && "
      "__has_attribute(pure)\n#endif\n"
      "kernel void k(global int* p, global int* q, int r) {"
      "for (int j = -r; j <= r; ++j) q[get_global_id(0)] += p[get_global_id(0) + r + j] * q[r * "
      "j]; }");
  EXPECT_FALSE(manifest.contains("params"));
  EXPECT_EQ(manifest["args"][2]["value"], 1);
  EXPECT_EQ(manifest["args"][0]["count"], "n + 2");
}

TEST(Draft, PassesAStructAsTheVectorOfItsBytes) {
  const std::string kernel = " S; kernel void k(global int* p, S s) {}";
  EXPECT_EQ(drafted("typedef struct { float dt; short n; }" + kernel)["args"][1],
            Json::parse(R"({"name": "s", "type": "uint2", "value": [1056964608, 1]})"));
  EXPECT_THAT(error_of([&] { drafted("typedef struct { int a[3]; }" + kernel); }),
              HasSubstr("of 12 bytes"));
}

TEST(Draft, FillsABufferOfIndicesWithIndices) {
  const Json manifest = drafted(
      "kernel void k(global int* at, global float* x, global float* y) { y[get_global_id(0)] = "
      "x[at[get_global_id(0)]]; }");
  EXPECT_EQ(manifest["args"][0]["fill"], Json::parse(R"({"range": [0, "n - 1"]})"));
  EXPECT_EQ(manifest["args"][1]["count"], "n");
}

TEST(Draft, MakesParamsOfOpenMacros) {
  const Json tied =
      drafted("kernel void k(global T* y) { y[get_group_id(0) * BLOCK + get_local_id(0)] = 1; }");
  EXPECT_EQ(tied["options"], "-DT=float");
  EXPECT_EQ(tied["local"], Json({"BLOCK"}));
  EXPECT_EQ(tied["params"]["BLOCK"], Json({64, 32, 128, 256}));
  EXPECT_EQ(tied["args"][0]["count"], "n");
  EXPECT_EQ(
      drafted("__attribute__((reqd_work_group_size(G, 1, 1))) kernel void k(global int* y) {}")
          ["local"],
      Json({"G"}));
  EXPECT_EQ(
      drafted("#if FAST\n#endif\n#ifdef DEBUG\n#endif\nkernel void k(global int* y) {}")["params"],
      Json::parse(R"({"FAST": [0]})"));

  const Json shared = drafted(
      "#ifndef W\n#define W 4\n#endif\nkernel void k(global int* y) {"
      "for (int j = 0; j < W; ++j) y[j * get_global_size(0) + get_global_id(0)] = 1; }");
  EXPECT_EQ(shared["params"]["W"], Json({4, 1, 2, 8}));
  EXPECT_EQ(shared["global"], Json({"ceil_div(n, W)"}));
  EXPECT_EQ(shared["args"][0]["count"], "n");

  const Json sized = drafted(
      "kernel void k(global int* y) { if (get_global_id(0) < N) y[get_global_id(0)] = 1; }");
  EXPECT_TRUE(sized["sizes"][0].contains("N") && !sized.contains("params"));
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
