#include "tuner/model/rewriter.h"

#include "tests/support/helpers.h"
#include "tuner/model/launch.h"
#include "tuner/model/settings.h"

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
      .unrewritten;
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
                .unrewritten,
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
  EXPECT_THAT(rewrite_kernel(kernel.manifest, kernel.source).code,
              HasSubstr("{ NDTUNE_AS_WRITTEN a[0]"));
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
  const Config variant{{}, Extent{local, 1, 1}, Variant{source_id("code"), {factor, 1, 1}}};
  const std::int64_t global =
      plan_launch(manifest, a_gpu().limits, size, variant)->launches[0].global[0];
  RC_ASSERT(global % local == 0);
  RC_ASSERT(global * factor >= size[0] && (global - local) * factor < size[0]);
  RC_ASSERT(guarded_ends(manifest, size, variant)[0] == (global * factor > size[0] ? size[0] : 0));
}

}  // namespace
}  // namespace ndtune::testing
