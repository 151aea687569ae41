#include "tests/support/helpers.h"
#include "tuner/compiler/compiler.h"
#include "tuner/compiler/draft/index_bounds.h"
#include "tuner/compiler/reply_cache.h"
#include "tuner/compiler/signature.h"

namespace ndtune::testing {
namespace {

using compiler::Analysis;
using compiler::KernelFacts;
using compiler::Parameter;
using compiler::Polynomial;

KernelFacts facts_of(const std::string& source, const std::string& options = "",
                     const compiler::Dialect& dialect = {}) {
  const Analysis analysis = compiler::analyse(
      {.source = source, .options = options, .entries = {"k"}, .dialect = dialect});
  EXPECT_EQ(analysis.error, "") << source;
  return analysis.kernels.empty() ? KernelFacts{} : analysis.kernels.front();
}

/// A letter for each buffer: r for read, w for written, b for both, and - for neither.
std::string uses_in(const std::string& body, const std::string& before = "") {
  std::string letters;
  const KernelFacts facts = facts_of(
      before + "\nkernel void k(global int* a, global int* b, global int* c) {" + body + "}");
  for (const Parameter& p : facts.parameters)
    letters += p.read && p.written ? 'b' : p.read ? 'r' : p.written ? 'w' : '-';
  return letters;
}

TEST(Analysis, TakesTypesFromTheBranchThatIsCompiled) {
  const std::string source =
      "#if defined(WIDE) || defined(__DEVICE__)\ntypedef double num;\n#else\ntypedef float "
      "num;\n#endif\n"
      "kernel void k(global num* x) {}";
  EXPECT_EQ(facts_of(source).parameters.at(0).element, "float");
  EXPECT_EQ(facts_of(source, "-DWIDE").parameters.at(0).element, "double");
  EXPECT_EQ(facts_of(source, "", {{{"__DEVICE__", "1"}}}).parameters.at(0).element, "double");
  const std::string fp64 =
      "#ifdef cl_khr_fp64\nkernel void k(double x) {}\n#else\nkernel void k(float x) {}\n#endif";
  EXPECT_EQ(facts_of(fp64, "", {{}, {"cl_khr_fp64"}}).parameters.at(0).element, "float");
}

TEST(Analysis, GivesTheLayoutOfStructs) {
  const Parameter box =
      facts_of(
          "typedef struct { char tag; float4 corner; struct { short n[3]; } inner; } Box;"
          "kernel void k(global const Box* boxes) {}")
          .parameters.at(0);
  EXPECT_EQ(box.bytes, 48);
  std::vector<std::string> members;
  std::ranges::transform(box.members, std::back_inserter(members), [](const compiler::Member& m) {
    return fmt::format("{} {}[{}] at {}", m.element, m.name, m.count, m.offset);
  });
  EXPECT_THAT(members,
              ElementsAre("char tag[1] at 0", "float4 corner[1] at 16", "short inner.n[3] at 32"));
}

TEST(Analysis, SaysWhatIsReadAndWritten) {
  EXPECT_EQ(uses_in("b[0] = a[1];"), "rw-");
  EXPECT_EQ(uses_in("*b += 1; atomic_inc(c + 1);"), "-bb");
  EXPECT_EQ(uses_in("vstore4(vload4(0, a), 1, c);"), "r-w");
  EXPECT_EQ(uses_in("put(b + 2, a[0]);", "void put(global int* p, int v) { *p = v; }"), "rw-");
  EXPECT_EQ(uses_in("*(a[0] ? b : c) = 1;"), "rww");
  EXPECT_EQ(uses_in("global int* p = b; if (a[0]) p = c; p[1] = 1;"), "rww");
}

TEST(Analysis, TakesAPointerThatItLosesAsWritten) {
  for (const char* body :
       {"global int* all[] = {b}; all[0][0] = 1;", "*(global int*)(ulong)b = 1;",
        "struct { global int* p; } s; s.p = b; *s.p = 1;", "global int** p = &b; **p = 1;",
        "global int* p = a; for (int i = 0; i < 2; ++i) { *p = 1; p = b; }",
        "global int* p = a; again: *p = 1; if (p != b) { p = b; goto again; }"})
    EXPECT_EQ(uses_in(body)[1], 'b') << body;
}

TEST(Analysis, ObeysOnlyTheAttributeThatIsCompiled) {
  const std::string head = "#if 0\n__attribute__((reqd_work_group_size(7, 1, 1)))\n#endif\n";
  EXPECT_TRUE(facts_of(head + "kernel void k() {}").required_group.empty());
  const KernelFacts tied =
      facts_of(head +
               "#define W (2 * 8)\n__attribute__((reqd_work_group_size(W, 2, 1)))"
               "kernel void k() { local float t[W][3]; }");
  EXPECT_EQ(tied.required_group.at(0).value, 16);
  EXPECT_EQ(tied.local_arrays.at(0).bytes, 16 * 3 * 4);
}

TEST(Analysis, NamesTheFunctionAndLineOfAnErrorButNoOtherText) {
  const Analysis analysis = compiler::analyse({.source = "kernel void k() {\n  secret = 1;\n}"});
  EXPECT_THAT(analysis.explain_error(true),
              AllOf(HasSubstr("in k at line 2"), HasSubstr("secret")));
  EXPECT_THAT(analysis.explain_error(false), Not(HasSubstr("secret")));
  EXPECT_THAT(compiler::analyse({.source = "#error it's a secret"}).explain_error(false),
              Not(HasSubstr("secret")));
}

TEST(Analysis, OpensNoFileOfTheHost) {
  const TemporaryFolder folder;
  folder.write("a.h", "");
  const std::string path = folder / "a.h";
  EXPECT_THAT(compiler::analyse({.source = "#include \"" + path + "\""}).error,
              HasSubstr("not found"));
  EXPECT_EQ(
      compiler::analyse({.source = "#if __has_include(\"" + path + "\")\n#error\n#endif"}).error,
      "");
}

TEST(Analysis, OutlivesASourceThatCrashesClang) {
  EXPECT_THAT(compiler::analyse({.source = "#pragma clang __debug crash"}).error,
              HasSubstr("crashes the compiler"));
  EXPECT_EQ(facts_of("kernel void k(int after_a_crash) {}").parameters.size(), 1);
}

TEST(Signature, IsCheckedAgainstTrueTypes) {
  const auto misfit = [](const std::string& head) {
    return compiler::find_misfit(
        a_package().kernel.manifest,
        compiler::analyse({.source = "typedef double num; typedef struct { int a, b; } Pair;"
                                     "kernel void k(" +
                                     head + ") {}"}));
  };
  EXPECT_EQ(misfit("global float4* out, int n"), "");
  EXPECT_EQ(misfit("global Pair* out, int n"), "");
  EXPECT_THAT(misfit("global num* out, int n"), HasSubstr("from float to double"));
  EXPECT_THAT(misfit("global float* out, Pair n"), HasSubstr("one of 8 bytes"));
  EXPECT_THAT(misfit("local float* out, int n"), HasSubstr("give it a \"local\" count"));
  EXPECT_THAT(misfit("int n, global float* out"), HasSubstr("in the order of k(n, out)"));
}

TEST(ReplyCache, HoldsAcrossProcessesForAsLongAsTheFilesAreTheSame) {
  const TemporaryFolder state;
  std::string header = "one";
  int asked = 0;
  const auto get = [&] {
    compiler::ReplyCache cache;
    cache.keep_in(state / ".");
    const compiler::Response reply = cache.get(
        "key", [&](const auto&) { return std::optional(header); },
        [&](const FileReader& read) {
          ++asked;
          return compiler::Inlined{read("a.h").value_or("")};
        });
    return std::get<compiler::Inlined>(reply).source;
  };
  EXPECT_EQ(get() + get(), "oneone");
  EXPECT_EQ(asked, 1);
  header = "two";
  EXPECT_EQ(get(), "two");
  state.write("cache/compiler/key", "damaged");
  EXPECT_EQ(get(), "two");
  EXPECT_EQ(asked, 3);
}

RC_GTEST_PROP(IndexBounds, AreNeverExceeded, ()) {
  const auto small = rc::gen::inRange<std::int64_t>(-4, 5);
  const std::int64_t row = *small;
  const std::int64_t column = *small;
  const std::int64_t offset = *small;
  const std::int64_t step = *rc::gen::inRange(1, 4);
  const Polynomial n = Polynomial::symbol("n");
  const Polynomial id = Polynomial::symbol("@g0");
  const Polynomial counter = Polynomial::symbol("#1");
  const compiler::Access access{.index = id * n * row + counter * column + offset,
                                .conditions = {n - 1 - counter * step, counter - id}};
  const auto bound = compiler::largest_index(access, {{"@g0", n - 1}});
  RC_ASSERT(bound.has_value());
  const std::int64_t size = *rc::gen::inRange(1, 12);
  const std::int64_t largest = bound.value_or(0).with("n", size).constant_term();
  for (std::int64_t i = 0; i < size; ++i) {
    for (std::int64_t j = i; j * step < size; ++j)
      RC_ASSERT(i * size * row + j * column + offset <= largest);
  }
}

}  // namespace
}  // namespace ndtune::testing
