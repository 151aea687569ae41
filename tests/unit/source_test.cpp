#include "tuner/model/source.h"

#include "tests/support/helpers.h"
#include "tuner/compiler/compiler.h"

namespace ndtune::testing {
namespace {

std::string inlined(const std::string& text, const std::map<std::string, std::string>& files = {},
                    const std::string& options = "") {
  return compiler::self_contained(
             text, "k.cl", BuildOptions::parse(options),
             [&](const std::filesystem::path& name) -> std::optional<std::string> {
               return files.contains(name) ? std::optional(files.at(name)) : std::nullopt;
             })
      .source;
}

/// Clang itself says so, once our own `#error` lines no longer come first.
bool includes_a_file(std::string source) {
  for (std::size_t at = 0; (at = source.find("#error", at)) != std::string::npos;)
    source.replace(at, 6, "#pragma");
  return compiler::analyse({.source = source}).error.find("file not found") != std::string::npos;
}

TEST(Source, KeepsLineNumbersAroundIncludes) {
  EXPECT_EQ(inlined("a\n#include \"sub/x.h\" // why\nb",
                    {{"sub/x.h", "#include \"y.h\"\nx"}, {"sub/y.h", "y"}}),
            "a\n#line 1 \"sub/x.h\"\n#line 1 \"y.h\"\ny\n#line 2 \"sub/x.h\"\nx\n#line 3 "
            "\"<source>\" // why\nb\n");
}

TEST(Source, LooksForIncludesWhereACompilerDoes) {
  const auto through = [](const std::string& line, const std::string& options) {
    return inlined(
        "#include \"lib/amp.h\"",
        {{"lib/amp.h", line}, {"lib/config.h", "from_lib"}, {"site/config.h", "from_site"}},
        options);
  };
  EXPECT_THAT(through("#include <config.h>", "-I site -I lib"), HasSubstr("from_site"));
  EXPECT_THAT(through("#include <config.h>", "-I lib -I site"), HasSubstr("from_lib"));
  EXPECT_THAT(through("#include \"config.h\"", "-I site -I lib"), HasSubstr("from_lib"));
  EXPECT_THAT(through("#include <config.h>", ""), HasSubstr("from_lib"));
  EXPECT_THAT(inlined("#include <a.h>", {{"x/a.h", "#include_next <a.h>"}, {"y/a.h", "the_next"}},
                      "-I x -I y"),
              HasSubstr("the_next"));
}

TEST(Source, LetsAFileWithoutAGuardIncludeItself) {
  const auto copies = [](const std::string& header) {
    return std::ranges::count(inlined("#include \"a.h\"", {{"a.h", header}}), '@');
  };
  EXPECT_EQ(copies("#ifndef A\n#define A\n#include \"a.h\"\n@\n#endif"), 1);
  EXPECT_EQ(copies("#pragma once\n#include \"a.h\"\n@"), 1);
  EXPECT_EQ(copies("#ifndef A\n#define A\n#include \"a.h\"\n#else\n@\n#endif"), 2);
  EXPECT_EQ(copies("#ifndef A\n#define A\n#include \"a.h\"\n#endif\n@"), 2);
}

TEST(Source, OfAnAppIsRefusedWhereItsDriverMayReadOtherText) {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  folder.write("a.h", "from_here");
  folder.write("inc/a.h", "from_inc");
  folder.write("deep/a.h", "from_deep");
  folder.write("deep/er/b.h", "#include \"../a.h\"");
  fs::create_directory_symlink("deep/er", folder / "link");
  const fs::path before = fs::current_path();
  fs::current_path(folder / ".");
  const auto of_app = [](const char* text, const char* options) {
    const BuildOptions parsed = BuildOptions::parse(options);
    const std::string source =
        compiler::inline_includes({text,
                                   "the app's source",
                                   {parsed.include_folders.begin(), parsed.include_folders.end()},
                                   true},
                                  folder_reader(".", kLargestSource), compiler::respond)
            .source;
    require_repeatable(source, parsed);
    return std::string(source);
  };
  EXPECT_THAT(of_app("#include \"a.h\"", ""), HasSubstr("from_here"));
  EXPECT_THAT(of_app("#include <a.h>", "-I . -I inc"), HasSubstr("from_here"));
  EXPECT_THAT(of_app("#include <b.h>", "-I link"), HasSubstr("from_deep"));
  EXPECT_THAT(of_app("#import \"a.h\"", ""), Not(HasSubstr("from_here")));
  for (const char* text : {"#include <a.h>", "#include \"a.h\""})
    EXPECT_THAT(error_of([&] { of_app(text, "-I inc"); }), HasSubstr("drivers differ on whether"));
  EXPECT_THAT(error_of([&] { of_app("#if __has_include(<a.h>)\n#endif", ""); }),
              HasSubstr("uses __has_include"));
  fs::current_path(before);
}

TEST(Source, IsOpenedOnlyByTheFilesThatItWasMadeOf) {
  const std::string main_text = "#include <a.h>\nkernel void k(global float* out, uint n) {}\n";
  const Json files = {{"inc/a.h", "#include \"b.h\""}, {"inc/b.h", "#define SECRET 1"}};
  const Kernel kernel =
      a_package(Json{{"code", main_text}, {"options", "-I inc"}, {"files", files}}.dump()).kernel;
  // As it is after `tune` has sent it to a daemon, and the daemon to an app without the token.
  const Json withheld =
      write_kernel(read_package(Field(inline_manifest(kernel, {}), "")).kernel, false);
  EXPECT_THAT(withheld.dump(), AllOf(Not(HasSubstr("SECRET")), Not(HasSubstr("a.h\\"))));

  const TemporaryFolder folder;
  const auto opened = [&](const std::string& text) {
    return open_source(
        read_kernel(Field(withheld, "")).provenance,
        {text, "", {"elsewhere"}, folder_reader(folder / ".", kLargestSource), true});
  };
  folder.write("elsewhere/a.h", "#include \"b.h\"\r\n");
  EXPECT_FALSE(opened(main_text));
  folder.write("elsewhere/b.h", "#define SECRET 1");
  EXPECT_EQ(opened(main_text), kernel.source);
  EXPECT_FALSE(opened(main_text + "// another\n"));
  folder.write("a.h", "// some drivers would take this one");
  EXPECT_FALSE(opened(main_text));
}

TEST(Source, EndsCyclesAndExplosionsOfIncludes) {
  EXPECT_THAT(inlined("#include \"a.h\"", {{"a.h", "#include \"a.h\"\nint a;"}}),
              HasSubstr("int a;"));
  std::map<std::string, std::string> files;
  for (int i = 0; i < 30; ++i)
    files[fmt::format("{}.h", i)] = fmt::format("#include \"{0}.h\"\n#include \"{0}.h\"", i + 1);
  EXPECT_THAT(error_of([&] { inlined("#include \"0.h\"", files); }),
              HasSubstr("more than 1000 includes"));
}

TEST(Source, LeavesNoSpellingOfAnIncludeToTheCompiler) {
  for (const char* text :
       {"#include </etc/passwd>", "  # /* */ include \"/etc/passwd\"",
        "#inc\\\nlude \"/etc/passwd\"", "%:include \"/etc/passwd\"", R"(??=include "/etc/passwd")",
        "#import \"/etc/passwd\"", "#define F \"/etc/passwd\"\n#include F",
        "int a;\r#include \"/etc/passwd\"", "/* x *\\\n/ #include \"/etc/passwd\""}) {
    EXPECT_THAT(inlined(text), HasSubstr("#error \"cannot find the include")) << text;
    EXPECT_FALSE(includes_a_file(inlined(text))) << text;
  }
  EXPECT_EQ(inlined("// #include \"x\"\n/*\n#include \"y\"\n*/"),
            "// #include \"x\"\n/*\n#include \"y\"\n*/\n");
}

TEST(Source, TakesLatin1CommentsAndRefusesUtf16) {
  EXPECT_EQ(inlined("// caf\xE9\nint a;"), "// caf\xEF\xBF\xBD\nint a;\n");
  EXPECT_THAT(error_of([] { inlined(std::string("\xFF\xFEi\0", 4)); }),
              HasSubstr("save it as UTF-8"));
}

RC_GTEST_PROP(Source, NeverKeepsAnInclude, ()) {
  const auto pieces = *rc::gen::container<std::vector<std::string>>(
      rc::gen::element<std::string>("#", "include", "#include ", "\"x.h\"", "\"", "\n", "\\", "/*",
                                    "*/", "//", " ", "'", "\r", "%:"));
  RC_ASSERT_FALSE(
      includes_a_file(inlined(fmt::format("{}", fmt::join(pieces, "")), {{"x.h", "int x;"}})));
}

}  // namespace
}  // namespace ndtune::testing
