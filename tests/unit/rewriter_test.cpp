#include "tuner/model/rewriter.h"

#include "tests/support/helpers.h"
#include "tests/support/scripted_executor.h"
#include "tuner/lookup/answer.h"
#include "tuner/model/settings.h"
#include "tuner/pipeline/run.h"

namespace ndtune::testing {
namespace {

constexpr const char* kPlain =
    "__kernel void k(__global float* out, uint n) { out[get_global_id(0)] = n; }";

Kernel plain_kernel(const std::string& code = kPlain, const std::string& patch = "{}") {
  Json changes = {{"code", code}, {"params", nullptr}, {"global", {"n"}}, {"guarded", false}};
  changes.update(Json::parse(patch));
  return a_package(changes.dump()).kernel;
}

/// Why a kernel with this before it, and this in its body, is left.
std::string refusal(const std::string& before, const std::string& body,
                    const std::string& patch = "{}") {
  return plain_kernel(
             before +
                 "\n__kernel void k(__global float* out, uint n) { out[get_global_id(0)] = 1;\n" +
                 body + "\n}",
             patch)
      .rewriting.refusal;
}

TEST(Rewriter, LeavesAKernelThatDependsOnItsGroupOrOrder) {
  for (const char* use : {"barrier(0)", "get_local_id(0)", "get_group_id(0)", "get_local_size(0)",
                          "get_num_groups(0)", "sub_group_reduce_add(1)",
                          "get_sub_group_local_id()", "work_group_all(1)", "__local int a"}) {
    EXPECT_THAT(refusal("", std::string(use) + ";"), HasSubstr("depends on its group")) << use;
  }
  for (const char* use :
       {"atomic_inc(out)", "atom_add(out, 1)", "volatile int a", "printf(\"\")", "mem_fence(0)"})
    EXPECT_THAT(refusal("", std::string(use) + ";"), HasSubstr("order of its items")) << use;
}

TEST(Rewriter, FindsGroupsBehindHelpersMacrosAndOptions) {
  const auto expect_found = [](const std::string& before, const std::string& body,
                               const std::string& patch = "{}") {
    EXPECT_THAT(refusal(before, body, patch), HasSubstr("get_local_id")) << before << body;
  };
  expect_found("int f() { return get_local_id(0); }\nint g() { return f(); }", "g();");
  expect_found("#define L get_local_id\n#define M L(0)", "M;");
  expect_found("#define CALL(f) f()\nint f() { return get_local_id(0); }", "CALL(f);");
  expect_found("#define MAKE(name) int name() { return get_local_id(0); }\nMAKE(f)", "f();");
  expect_found("#define NAME(x) x\nint NAME(f)(int a) { return get_local_id(0); }", "f(1);");
  expect_found("#define g f\nint g(int a) { return get_local_id(0); }", "f(1);");
  expect_found("#define HEAD int f()\nHEAD { return get_local_id(0); }", "f();");
  expect_found("#ifndef A\nint f()\n#else\nint g()\n#endif\n{ return get_local_id(0); }", "f();");
  expect_found(
      "#define HEAD int f()\n#ifndef A\nHEAD\n#else\nint g()\n#endif\n{ get_local_id(0); }",
      "f();");
  expect_found("int f() __attribute((const)) { return get_local_id(0); }", "f();");
  expect_found("int f() _Pragma(\"x\") { return get_local_id(0); }", "f();");
  expect_found("int f() <% return get_local_id(0); %>", "f();");
  expect_found("", "#if 0\nget_local_id(0);\n#endif");
  expect_found("", "get_loc\\\nal_id(0);");
  expect_found("", "L;", R"json({"options": "-DL=get_local_id(0)"})json");
}

TEST(Rewriter, LeavesWhatItCannotRead) {
  EXPECT_THAT(refusal("#define ID(x) get_##x##_id(0)", "ID(local);"), Not(""));
  EXPECT_THAT(refusal("#define OPEN {\n#define CLOSE }", "OPEN CLOSE"), HasSubstr("bracket open"));
  EXPECT_THAT(refusal("", "#if A\nif (n) {\n#else\nif (!n) {\n#endif\n}"),
              HasSubstr("bracket open"));
  EXPECT_THAT(refusal("", "asm(\"\");"), HasSubstr("asm"));
  EXPECT_THAT(refusal("#define get_global_id(d) 0", ""), HasSubstr("redefines"));
  EXPECT_THAT(refusal("", "int ndtune_turn;"), HasSubstr("ndtune_"));
  EXPECT_THAT(
      refusal("__kernel void other(__global float* o) { o[get_global_id(0)] = 1; }", "other(out);"),
      HasSubstr("a call of a kernel"));
  EXPECT_EQ(plain_kernel(std::string(kPlain) + "kernel void outer(global float* o) { k(o, 1); }")
                .rewriting.refusal,
            "another kernel calls it");
  for (const char* head :
       {"#define ARGS global float* out, uint n\nkernel void k(ARGS)",
        "#define TWO(a, b) global float* a, uint b\nkernel void k(TWO(out, n))"}) {
    EXPECT_EQ(rewrite_kernel(plain_kernel().manifest, std::string(head) + "{ get_global_id(0); }")
                  .refusal,
              "a macro writes its parameters");
  }
  EXPECT_THAT(refusal("", "", R"({"rewrite": false})"), HasSubstr("manifest"));
  EXPECT_THAT(refusal("", "", R"({"params": {"W": [1, 2]}, "global": ["n / W"]})"),
              HasSubstr("own params"));
}

TEST(Rewriter, IsNotPutOffByWhatTheKernelNeverReaches) {
  EXPECT_EQ(refusal("#define L get_local_id(0)\n#define JOIN(a, b) a##b\nint f() { return L; }\n"
                    "kernel void other(local int* t) { barrier(0); f(); }",
                    "// barrier(0)\nint other = max(n, 1u), k = other;"),
            "");
  EXPECT_EQ(refusal("struct S { float k; };", "struct S s; s.k = 1;"), "");
}

TEST(Rewriter, KeepsWhatItInsertsApartFromTheSourcesWords) {
  const Kernel kernel =
      plain_kernel(std::string(kPlain) + "kernel void other(global int*a){a[0]=1;}");
  EXPECT_THAT(kernel.rewriting.code, HasSubstr("{ NDTUNE_AS_WRITTEN a[0]"));
}

RC_GTEST_PROP(Rewriter, TakesAnyText, ()) {
  const auto words = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
      kPlain, "kernel", "void", "k", "f", "(", ")", "{", "}", ";", ",", "*", "=", "\n#define",
      "\n#if", "\n#endif", "\n", "get_global_id", "__attribute__", "constant", "[", "]", "/*",
      "\""));
  const Rewriting rewriting =
      rewrite_kernel(plain_kernel().manifest, fmt::format("{}", fmt::join(words, " ")));
  RC_ASSERT(rewriting.code.empty() != rewriting.refusal.empty());
}

RC_GTEST_PROP(Rewriter, AVariantCoversAnySizeAndGuardsWhatItPads, ()) {
  const Manifest manifest = plain_kernel().manifest;
  const Size size{*rc::gen::inRange<std::int64_t>(1, 1 << 20)};
  const std::int64_t local = *rc::gen::inRange(1, 1025);
  const std::int64_t factor = *rc::gen::inRange(1, 17);
  const Config variant{{}, Extent{local, 1, 1}, Rewrite{{factor, 1, 1}}};
  const std::int64_t global =
      plan_launch(manifest, a_gpu().limits, size, variant)->launches[0].global[0];
  RC_ASSERT(global % local == 0);
  RC_ASSERT(global * factor >= size[0] && (global - local) * factor < size[0]);
  RC_ASSERT(guarded_ends(manifest, size, variant)[0] == (global * factor > size[0] ? size[0] : 0));
}

/// Four items per item are best, unless a test says otherwise.
class Variants : public ::testing::Test {
 protected:
  Variants() {
    executor.time_us = [this](const Config& c) {
      return !c.rewrite ? 100 : best_us + 5 * std::abs(std::log2(c.rewrite->items[0]) - 2);
    };
  }

  ResultTable go() {
    const Result result = tune(executor, kernel->manifest, a_gpu(), request, journal);
    const Json stored = write_result(result, kernel->manifest);
    return {kernel, a_gpu(), {read_result(Field(stored, ""), kernel->manifest)}};
  }

  std::shared_ptr<const Kernel> kernel = std::make_shared<Kernel>(plain_kernel());
  std::string hash = kernel->rewriting.hash;
  RunRequest request{.size = {4096}, .code_hash = hash};
  double best_us = 50;
  ScriptedExecutor executor;
  ListJournal journal;
};

TEST_F(Variants, AreServedOnlyToThoseWhoHaveTheVerifiedCode) {
  const ResultTable table = go();
  const Answer answer = table.answer({4096}, hash);
  EXPECT_EQ(answer.config.rewrite->items[0], 4);
  EXPECT_TRUE(answer.verified);
  EXPECT_EQ(table.write_answer(answer)["code"], kernel->rewriting.code);
  EXPECT_FALSE(table.answer({4096}).config.rewrite);
  EXPECT_FALSE(table.answer({4096}, "another").config.rewrite);
  EXPECT_THAT(table.write_answer(table.answer({4099}, hash))["options"].get<std::string>(),
              HasSubstr("-DNDTUNE_END_X=4099"));
}

TEST_F(Variants, ThatAreSlowerServeOnlySizesThatNeedPadding) {
  best_us = 120;
  const ResultTable table = go();
  EXPECT_FALSE(table.answer({4096}, hash).config.rewrite);
  EXPECT_FALSE(table.answer({1 << 20}, hash).config.rewrite);
  EXPECT_TRUE(table.answer({4099}, hash).config.rewrite);
}

TEST_F(Variants, ThatAreWrongAreNeverServed) {
  executor.outcome = [](const Config& c, const Size&, Order) {
    return c.rewrite ? Outcome::wrong : Outcome::ok;
  };
  const ResultTable table = go();
  EXPECT_TRUE(table.answer({4096}, hash).verified);
  EXPECT_EQ(table.why_unrewritten(table.answer({4096}, hash)), "its variants failed as wrong");
  EXPECT_FALSE(table.answer({4099}, hash).config.rewrite);
}

TEST_F(Variants, ThatFailAtAnAwkwardSizeStayAtTheirOwn) {
  executor.outcome = [](const Config& c, const Size& size, Order) {
    return c.rewrite && size[0] != 4096 ? Outcome::wrong : Outcome::ok;
  };
  const ResultTable table = go();
  EXPECT_TRUE(table.answer({4096}, hash).config.rewrite);
  EXPECT_FALSE(table.answer({4099}, hash).config.rewrite);
}

TEST_F(Variants, AreConfirmedByARetuneAndSearchedForIfTheResultHasNone) {
  request.incumbent = go().results().front();
  request.recheck = true;
  executor.screened.clear();
  best_us = 52;
  EXPECT_NEAR(go().answer({4096}, hash).finalist->time_us, 52, 0.1);
  EXPECT_TRUE(executor.screened.empty());

  request.incumbent->rewritten = {};
  EXPECT_TRUE(go().answer({4096}, hash).config.rewrite);
}

}  // namespace
}  // namespace ndtune::testing
