#include "tests/support/coarsened.h"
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
std::string why_left(const std::string& before, const std::string& body,
                     const std::string& patch = "{}") {
  return plain_kernel(
             before +
                 "\n__kernel void k(__global float* out, uint n) { out[get_global_id(0)] = 1;\n" +
                 body + "\n}",
             patch)
      .unrewritten;
}

/// The coarsened source of `k`, which must compile.
std::string coarsened(const std::string& source) {
  const compiler::Analysis analysis = compiler::analyse({.source = source, .entries = {"k"}});
  const compiler::KernelFacts* facts = analysis.find("k");
  if (facts == nullptr || facts->coarsened.empty()) return "none: " + analysis.error;
  const std::string options =
      "-DNDTUNE_X=2 -DNDTUNE_Y=1 -DNDTUNE_Z=1 -DNDTUNE_CONTIGUOUS=0 -DNDTUNE_OVERLAP=1";
  EXPECT_EQ(compiler::analyse({.source = facts->coarsened, .options = options}).error, "")
      << source;
  return facts->coarsened;
}

TEST(Coarsening, LeavesAKernelThatDependsOnItsGroupOrOrder) {
  const std::string version = R"({"options": "-cl-std=CL2.0"})";
  for (const char* use : {"barrier(0)", "get_local_id(0)", "get_group_id(0)", "get_local_size(0)",
                          "get_num_groups(0)", "sub_group_reduce_add(1)",
                          "get_sub_group_local_id()", "work_group_all(1)", "__local int a"}) {
    EXPECT_THAT(why_left("", std::string(use) + ";", version),
                AllOf(HasSubstr("depends on its group"), HasSubstr("in k at line 3")))
        << use;
  }
  for (const char* use : {"atomic_inc((global int*)out)", "atom_add((global int*)out, 1)",
                          "volatile int a", "printf(\"\")", "mem_fence(0)"})
    EXPECT_THAT(why_left("", std::string(use) + ";"), HasSubstr("order of its items")) << use;
}

TEST(Coarsening, FindsGroupsBehindHelpersMacrosAndOptions) {
  const auto expect_found = [](const std::string& before, const std::string& body,
                               const std::string& patch = "{}") {
    EXPECT_THAT(why_left(before, body, patch), HasSubstr("it uses get_local_id")) << before << body;
  };
  expect_found("int f() { return get_local_id(0); }\nint g() { return f(); }", "g();");
  expect_found("#define L get_local_id\n#define M L(0)", "M;");
  expect_found("#define CALL(f) f()\nint f() { return get_local_id(0); }", "CALL(f);");
  expect_found("#define MAKE(name) int name() { return get_local_id(0); }\nMAKE(f)", "f();");
  expect_found("#define NAME(x) x\nint NAME(f)(int a) { return get_local_id(0); }", "f(1);");
  expect_found("#define g f\nint g(int a) { return get_local_id(0); }", "f(1);");
  expect_found("#define HEAD int f()\nHEAD { return get_local_id(0); }", "f();");
  expect_found("#ifndef A\nint f()\n#else\nint g()\n#endif\n{ return get_local_id(0); }", "f();");
  expect_found("int f() __attribute((const)) { return get_local_id(0); }", "f();");
  expect_found("int f() _Pragma(\"x\") { return get_local_id(0); }", "f();");
  expect_found("int f() <% return get_local_id(0); %>", "f();");
  expect_found("#define ID(x) get_##x##_id(0)", "ID(local);");
  expect_found("", "get_loc\\\nal_id(0);");
  expect_found("", "L;", R"json({"options": "-DL=get_local_id(0)"})json");
}

TEST(Coarsening, NamesAFunctionAndALineInEachRefusal) {
  EXPECT_THAT(why_left("void f() {\nbarrier(0); }", "f();"), HasSubstr("barrier, in f at line 2"));
  EXPECT_THAT(why_left("", "__asm__(\"\");"), HasSubstr("asm, in k at line 3"));
  EXPECT_THAT(why_left("void f();", "f();"), HasSubstr("does not define, in k at line 3"));
  EXPECT_THAT(why_left("#define get_global_id(d) 0", ""), HasSubstr("redefines"));
  EXPECT_THAT(why_left("", "int ndtune_turn;"), HasSubstr("ndtune_, in k at line 3"));
  EXPECT_THAT(why_left("", "nonsense;"), HasSubstr("Clang cannot read it, in k at line 3"));
  EXPECT_THAT(why_left("__kernel void other(__global float* o) { o[get_global_id(0)] = 1; }",
                       "other(out);"),
              HasSubstr("a call of a kernel, in k at line 3"));
  EXPECT_EQ(plain_kernel(std::string(kPlain) + "kernel void outer(global float* o) { k(o, 1); }")
                .unrewritten,
            "another kernel calls it, in outer at line 1");
}

TEST(Coarsening, LeavesWhatOnlyTheDriverCouldTell) {
  for (const std::string test : {"ARCH(x86_64)", "HAS(fp16)", "__has_builtin(__builtin_ia32_pause)",
                                 "__is_target_arch(x86_64)"}) {
    EXPECT_THAT(why_left("#define ARCH(x) __##x##__\n#define HAS(x) !cl_khr_##x",
                         "#if " + test + "\nget_local_id(0);\n#endif"),
                HasSubstr("cannot be asked for, in k at line 4"))
        << test;
  }
  EXPECT_THAT(why_left("int f() { return get_local_id(0); } int g() __attribute__((alias(\"f\")));",
                       "g();"),
              HasSubstr("cannot be analysed"));
  EXPECT_EQ(why_left("#if __has_attribute(always_inline)\n#endif", ""), "");
}

TEST(Coarsening, LeavesAKernelThatCouldSeeTheEdits) {
  EXPECT_THAT(why_left("", "out[0] = sizeof(__func__);"), HasSubstr("its own name"));
  EXPECT_THAT(
      why_left("#define Q(x) #x\n#define TEXT(x) Q(x)", "out[0] = sizeof(TEXT(get_global_id(0)));"),
      HasSubstr("makes a string"));
}

TEST(Coarsening, LeavesWhatTheManifestRulesOut) {
  EXPECT_THAT(why_left("", "", R"({"rewrite": false})"), HasSubstr("manifest"));
  EXPECT_THAT(why_left("", "", R"({"params": {"W": [1, 2]}, "global": ["n / W"]})"),
              HasSubstr("own params"));
  EXPECT_THAT(why_left("", "#if N > 3\nbarrier(0);\n#endif", R"({"sizes": [{"n": 8, "N": 1}]})"),
              HasSubstr("by its size"));
}

TEST(Coarsening, IsNotPutOffByWhatTheKernelNeverReaches) {
  EXPECT_EQ(why_left("#define L get_local_id(0)\n#define JOIN(a, b) a##b\nint _f() { return L; }\n"
                     "kernel void other(local int* t) { barrier(0); _f(); }",
                     "// barrier(0)\nint other = max(n, 1u), k = JOIN(oth, er);"),
            "");
  EXPECT_EQ(why_left("struct S { float k; };", "struct S s; s.k = 1;"), "");
  EXPECT_EQ(why_left("", "#ifdef DEBUG\nprintf(\"\");\n#endif\n#if 0\nget_local_id(0);\n#endif"),
            "");
  EXPECT_EQ(why_left("#define OPEN {\n#define CLOSE }",
                     "OPEN CLOSE\n#if A\nif (n) {\n#else\nif (!n) {\n#endif\n}"),
            "");
}

TEST(Coarsening, EditsWhatMacrosWrite) {
  for (const char* source :
       {"#define ARGS global float* out, uint n\nkernel void k(ARGS) { get_global_id(0); }",
        "#define TWO(a, b) global float* a, uint b\nkernel void k(TWO(out, n)) { get_global_id(0); "
        "}",
        "kernel void k(global float* out\n#ifdef MORE\n, int n\n#endif\n) { get_global_id(0); }",
        "#define MAKE(name, n) kernel void name(global int* p) { p[get_global_id(0)] = n; "
        "}\nMAKE(j, 1) MAKE(k, 2)",
        "#define CALL(f) f(1)\nint id(int a) { return get_global_id(a); } int one(int a) { return "
        "a; }\n"
        "kernel void k(global int* p) { p[CALL(id)] = CALL(one); }",
        "int id(void) { return get_global_id(0); }\n#define I id()\nkernel void k(global int p[]) "
        "{ p[I] = I; }"})
    EXPECT_THAT(coarsened(source), HasSubstr("ndtune_item(int")) << source;
}

TEST(Coarsening, KeepsWhatItInsertsApartFromTheSourcesWords) {
  EXPECT_THAT(coarsened(std::string(kPlain) + "kernel void other(global int*a){a[0]=1;}"),
              HasSubstr("{ NDTUNE_AS_WRITTEN a[0]"));
}

TEST(Coarsening, KeepsLineNumbers) {
  EXPECT_THAT(coarsened("kernel void k(global int* p)\n{\n#if __LINE__ != "
                        "3\n#error\n#endif\np[get_global_id(0)] = 1; }"),
              HasSubstr("ndtune_item(int"));
}

RC_GTEST_PROP(Coarsening, TakesAnyText, ()) {
  const auto words = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
      kPlain, "kernel", "void", "k", "f", "(", ")", "{", "}", ";", ",", "*", "=", "\n#define",
      "\n#if", "\n#endif", "\n", "get_global_id", "__attribute__", "constant", "[", "]", "/*",
      "\""));
  Kernel kernel = plain_kernel();
  kernel.source = fmt::format("{}", fmt::join(words, " "));
  const compiler::Rewriting rewriting = rewriting_of(kernel);
  RC_ASSERT(rewriting.code.empty() != rewriting.refusal.empty());
}

RC_GTEST_PROP(Coarsening, AVariantCoversAnySizeAndGuardsWhatItPads, ()) {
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
