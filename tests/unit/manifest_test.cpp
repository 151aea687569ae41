#include "tests/support/helpers.h"
#include "tuner/base/npy.h"
#include "tuner/compiler/package.h"
#include "tuner/model/scalar.h"
#include "tuner/model/settings.h"

namespace ndtune::testing {
namespace {

TEST(Manifest, ErrorsNameTheFileTheFieldAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"gaurded": true})", R"(k.json: unknown field "gaurded"; did you mean "guarded"?)"},
      {R"({"global": null})", R"(k.json: the field "global" is missing)"},
      {R"({"global": ["n / WPII"]})",
       R"(global[0]: in the expression "n / WPII": unknown name "WPII"; did you mean "WPI"?)"},
      {R"({"global": ["groups"]})", "global[0]: cannot depend on groups"},
      {R"({"sizes": [{"n": 3.9}]})", "sizes[0].n: must be a whole number"},
      {R"({"sizes": [{"n": -1}]})", "sizes[0].n: must be at least 0"},
      {R"({"sizes": [{"n": 1}, {"m": 2}]})", R"(sizes[1]: unknown field "m")"},
      {R"({"params": {"lx": [1]}})", R"("lx" is already a variable)"},
      {R"({"params": {"WPI": []}})", "params.WPI: has 0 entries"},
      {R"({"local": [8, 8]})", "local: has 2 entries and takes at most 1"},
      {R"({"name": "../k"})", "name: use up to 128 letters"},
      {R"({"source": "k.cl"})", R"(give one of "source")"},
      {R"({"code": null, "source": "/etc/passwd"})", "only inline content is accepted"},
      {R"({"options": "-include /etc/passwd"})",
       R"(options: the option "-include" is not allowed)"},
      {R"({"options": "-DX=\"1 -include /etc/passwd\""})", "holds a space"},
      {R"({"args": [{"name": "a", "type": "flaot", "count": 1}]})",
       R"(args[0].type: unknown type "flaot"; did you mean "float"?)"},
      {R"({"args": [{"name": "a", "type": "int"}]})", R"(args[0]: give one of "value")"},
      {R"({"args": [{"name": "a", "type": "uchar", "value": 256}]})",
       "256 does not fit the type uchar"},
      {R"({"args": [{"name": "a", "type": "int", "count": "groups"}]})", R"(add "check": "sum")"},
      {R"({"args": [{"name": "a", "type": "int", "count": 1, "check": "none"}]})",
       "no buffer is checked"},
      {R"({"stages": [{"global": [1], "args": ["out"]}]})", "global: with \"stages\", move this"},
      {R"({"global": null, "guarded": null, "stages": [{"global": [1], "args": ["outt"]}]})",
       R"(stages[0].args[0]: unknown value "outt"; did you mean "out"?)"}};
  for (const auto& [patch, message] : cases)
    EXPECT_THAT(error_of([&] { a_package(patch); }), HasSubstr(message));
}

TEST(Manifest, RefusesJsonThatWouldMisleadOrOverflow) {
  EXPECT_THAT(error_of([] { parse_json(R"({"a": 1, "a": 2})", "f"); }), HasSubstr("appears twice"));
  EXPECT_THAT(error_of([] { parse_json(std::string(100000, '['), "f"); }),
              HasSubstr("nested more than 32"));
  EXPECT_THAT(error_of([] { parse_json("{\n\"a\": }", "f"); }), HasSubstr("line 2"));
}

TEST(Manifest, GivesOneVersionHoweverTheFilesWereSaved) {
  const TemporaryFolder folder;
  const std::string manifest = a_manifest(R"({"code": null, "source": "k.cl"})").dump(2);
  folder.write("clean/k.json", manifest);
  folder.write("clean/k.cl", "#include \"a.h\"\nint x = WPI;\n");
  folder.write("clean/a.h", "int y;\n");
  std::string edited = manifest;
  edited.replace(edited.find("4096"), 4, "4.096e3 /* a comment */");
  folder.write("d é/k.json", "\xEF\xBB\xBF// saved on Windows\r\n" + edited);
  folder.write("d é/k.cl", "\xEF\xBB\xBF#include \"a.h\"\r\nint x = WPI;\r\n\r\n");
  folder.write("d é/a.h", "int y;");
  const std::string version = load_package(folder / "clean/k.json").kernel.version;
  EXPECT_EQ(load_package(folder / "d é/k.json").kernel.version, version);

  folder.write("clean/a.h", "int z;\n");
  EXPECT_NE(load_package(folder / "clean/k.json").kernel.version, version);
  EXPECT_NE(a_package(R"({"options": "-cl-mad-enable"})").kernel.version,
            a_package().kernel.version);
}

TEST(Manifest, KeepsItsVersionWhenSentInlineOrStored) {
  const KernelPackage package =
      a_package(R"({"code": "#include <a.h>\nint x;", "options": "-I inc -D A=1",
                                              "files": {"inc/a.h": "#pragma once\nint y = WPI;"}})");
  EXPECT_THAT(package.kernel.source, HasSubstr("int y"));
  EXPECT_EQ(read_package(Field(inline_manifest(package.kernel, package.data), "")).kernel.version,
            package.kernel.version);
  const Json stored = write_kernel(package.kernel, true);
  EXPECT_EQ(write_kernel(read_kernel(Field(stored, "")), true), stored);
}

TEST(Manifest, BuildsOnlyForParamsThatTheSourceUses) {
  const auto options_for = [](const std::string& code) {
    const Manifest manifest =
        a_package(Json{{"code", code}, {"params", {{"TILE_X", {7}}}}}.dump()).kernel.manifest;
    return build_options(manifest.reference, manifest, manifest.sizes.front());
  };
  EXPECT_EQ(options_for("int a = WPI; // TILE_X\n char* s = \"TILE_X\";"), "-DWPI=1");
  EXPECT_EQ(options_for("#define T(d) TILE_##d\n int a = T(X);"), "-DTILE_X=7");
}

TEST(Manifest, TiesTheLocalSizeToARequiredGroup) {
  const Manifest manifest = a_package(R"json({"code":
      "#define G (16 * WPI)\n__kernel void j() {}\n__kernel __attribute__((reqd_work_group_size(G, 1, 1))) void k() {}"})json")
                                .kernel.manifest;
  EXPECT_EQ(plan_launch(manifest, a_gpu().limits, {4096}, {{2}, {}})->launches[0].local,
            (Extent{32, 1, 1}));
  EXPECT_TRUE(
      a_package(
          R"json({"code": "__attribute__((reqd_work_group_size(4, 1, 1))) __kernel void j() {}\n__kernel void k() {}"})json")
          .kernel.manifest.searches_local());
}

TEST(Manifest, BoundsTheGroupByFixedLocalArrays) {
  const auto constraints_for = [](const std::string& body) {
    const std::string code =
        "#define T 16\nvoid f() {}\nkernel void k() { int x = get_local_id(0), y = "
        "get_local_id(1); " +
        body + " barrier(CLK_LOCAL_MEM_FENCE); f(); }";
    const Kernel kernel = a_package(Json{{"code", code}}.dump()).kernel;
    EXPECT_EQ(read_package(Field(inline_manifest(kernel, {}), "")).kernel.version, kernel.version);
    return kernel.document.value("constraints", Json()).dump();
  };
  EXPECT_EQ(constraints_for("__local float t[64]; t[get_local_id(0)] = 1;"), "[\"lx <= (64)\"]");
  EXPECT_EQ(constraints_for("local int t[T][WPI + 1]; t[y][x] = 1;"),
            "[\"ly <= (16)\",\"lx <= (WPI+1)\"]");
  EXPECT_EQ(constraints_for(
                "local int t[8]; if (x < 8) t[x] = 1; if (x < 8) { f(); t[x] = 2; } t[x % 8] = 3;"),
            "null");
  EXPECT_EQ(constraints_for("local int t[sizeof(long)]; t[x] = 1;"), "[\"lx <= (8)\"]");
  EXPECT_EQ(constraints_for("local int t[8]; if (y) return; t[x] = 1;"), "null");
}

TEST(Sizes, AreReadInAnyOrderAndCheckedWhole) {
  const Manifest manifest = a_package(R"({"sizes": [{"n": 1, "m": 2}]})").kernel.manifest;
  EXPECT_THAT(parse_size(" m:1e3, n: 7", manifest), ElementsAre(7, 1000));
  EXPECT_THAT(parse_size("", manifest), ElementsAre(1, 2));
  for (const char* bad : {"5", "n:5", "n:1,n:2,m:3", "n:1,m:-2", "n:1,m:2.5", "n:1,k:2",
                          "n:1,m:nan", "n:1,m:99999999999999999999"}) {
    EXPECT_THAT(error_of([&] { parse_size(bad, manifest); }), HasSubstr("write it like n:1,m:2"))
        << bad;
  }
}

TEST(Scalars, AreEncodedAsTheDeviceReadsThem) {
  const Manifest manifest = a_package(R"({"args": [{"name": "out", "type": "int", "count": 1},
      {"name": "h", "type": "half", "value": -1.5}, {"name": "v", "type": "short3", "value": [1, -2, "n"]},
      {"name": "u", "type": "ulong", "value": 18446744073709551615}]})")
                                .kernel.manifest;
  EXPECT_THAT(encode_scalar(std::get<ScalarArg>(manifest.args[1]), {}), ElementsAre(0x00, 0xBE));
  EXPECT_THAT(encode_scalar(std::get<ScalarArg>(manifest.args[2]), {3}),
              ElementsAre(1, 0, 0xFE, 0xFF, 3, 0, 0, 0));
  EXPECT_EQ(decode_scalar(encode_scalar(std::get<ScalarArg>(manifest.args[3]), {}).data(),
                          named(manifest.args[3]).type),
            18446744073709551615.0L);
}

TEST(Npy, IsCheckedAgainstTheArgument) {
  const auto file = [](const std::string& header, std::size_t bytes) {
    return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header +
           std::string(bytes, 'x');
  };
  const auto problem = [&](const char* descr, const char* order, std::size_t bytes) {
    const std::string header =
        fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': (2, 3), }}", descr, order);
    return error_of([&] { EXPECT_EQ(npy_data(file(header, bytes), "x.npy", {}).size(), bytes); });
  };
  EXPECT_EQ(problem("<f4", "False", 24), "no error");
  EXPECT_THAT(problem("<f8", "False", 48), HasSubstr(R"(astype("<f4"))"));
  EXPECT_THAT(problem("<f4", "True", 24), HasSubstr("Fortran order"));
  EXPECT_THAT(problem("<f4", "False", 20), HasSubstr("needs 24"));
}

}  // namespace
}  // namespace ndtune::testing
