// The client library through its public headers, against real PoCL and a daemon that misbehaves.

#include <malloc.h>

#include <csignal>
#include <ndtune.hpp>
#include <thread>

#include "client/handles.h"
#include "examples/first_device.h"
#include "tests/client/fake_daemon.h"
#include "tests/support/coarsened.h"
#include "tests/support/helpers.h"
#include "tuner/compiler/package.h"
#include "tuner/lookup/export.h"

namespace ndtune::testing {
namespace {

using namespace std::chrono_literals;

// Each element ends up saying which settings wrote it.
constexpr const char* kSource = R"(
#ifndef WPI
#define WPI 1
#endif
__kernel void k(__global float* out, uint n, __local float* room) {
  room[get_local_id(0)] = 1000 * WPI + get_local_size(0);
  for (uint w = 0; w < WPI; ++w)
    if (get_global_id(0) * WPI + w < n) out[get_global_id(0) * WPI + w] = room[get_local_id(0)];
})";
constexpr std::int64_t kN = 4096;

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

bool eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 10000 && !condition(); ++i) std::this_thread::sleep_for(3ms);
  return condition();
}

class ClientLibrary : public ::testing::Test {
 protected:
  ClientLibrary() {
    options.url = daemon.url().c_str();
    options.cache = cache.c_str();
    options.deadline_ms = 20000;  // tests that want the deadline to pass lower it
  }

  static Json manifest() {
    Json json = a_manifest(Json{{"code", kSource}}.dump());
    json["args"].push_back({{"name", "room"}, {"type", "float"}, {"local", "lx"}});
    return json;
  }

  std::string results(const Config& winner, bool with_source = true,
                      const Json& tuned = manifest()) {
    const Device described = identify(device);
    const Result result{
        .size = {kN}, .finalists = {{winner, 1, 0, true}}, .driver = described.driver};
    const auto kernel = std::make_shared<Kernel>(read_package(Field(tuned, "")).kernel);
    return write_export({std::make_shared<ResultTable>(kernel, described, std::vector{result})},
                        with_source)
        .dump();
  }
  void serve(const Config& winner, bool with_source = true, const Json& tuned = manifest()) {
    daemon.behave(FakeDaemon::replying(results(winner, with_source, tuned)));
  }

  ndtune_launch lookup(const Client& client) {
    ndtune_launch found{};
    EXPECT_EQ(client.lookup(query, found), NDTUNE_OK) << ndtune_last_error();
    return found;
  }

  /// What the kernel wrote to the last element, or -1 if it was not enqueued.
  float run(const Client& client, ndtune_launch* used = nullptr) {
    const client::OwnedBuffer buffer(
        clCreateBuffer(context.get(), 0, kN * sizeof(float), nullptr, nullptr));
    cl_mem out = buffer.get();
    const cl_uint n = kN;
    const std::array<ndtune_arg, 3> args{
        {{sizeof(cl_mem), static_cast<const void*>(&out)}, {sizeof n, &n}, {4096, nullptr}}};
    if (ndtune_enqueue(client.get(), queue.get(), &query, args.data(), arg_count, 0, nullptr,
                       nullptr, used) != NDTUNE_OK)
      return -1;
    float last = 0;
    clEnqueueReadBuffer(queue.get(), out, CL_TRUE, (kN - 1) * sizeof last, sizeof last, &last, 0,
                        nullptr, nullptr);
    return last;
  }

  TemporaryFolder folder;
  std::string cache = folder / "cache";
  FakeDaemon daemon;
  cl_device_id device = first_device();
  client::OwnedContext context{clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr)};
  client::OwnedQueue queue{clCreateCommandQueue(context.get(), device, 0, nullptr)};
  std::size_t arg_count = 3;
  ndtune_options options{};
  ndtune_query query{.device = device, .kernel = "k", .size = {kN}, .global = {kN}, .local = {16}};
};

TEST_F(ClientLibrary, LooksUpAnySizeFromOneFetch) {
  serve(config(4, 32));
  const Client client(options);
  const ndtune_launch exact = lookup(client);
  EXPECT_EQ(exact.origin, NDTUNE_FROM_DAEMON);
  EXPECT_TRUE(exact.match == NDTUNE_MATCH_EXACT && exact.verified);
  EXPECT_STREQ(exact.options, "-DWPI=4");
  EXPECT_EQ(ndtune_amount_of(&exact, "room"), 32);
  daemon.go_down();
  query.size[0] = 1001;
  const ndtune_launch near = lookup(client);
  EXPECT_TRUE(near.match == NDTUNE_MATCH_NEAREST && !near.verified);
  EXPECT_EQ(near.stages[0].global[0], 256);
  EXPECT_EQ(near.options, exact.options);
  query.size[0] = kN;
  EXPECT_EQ(run(client), 4032);
}

TEST_F(ClientLibrary, KnowsItsOwnSourceByTheTextOfItsIncludes) {
  const std::string text = std::string("#include \"tuning.h\"") + kSource;
  Json tuned = manifest();
  tuned.update({{"code", text}, {"files", {{"tuning.h", "#define TUNED"}}}});
  serve(config(4, 32), false, tuned);
  const Client client(options);
  const std::string flags = "-I " + (folder / "headers").string();
  folder.write("headers/tuning.h", "#define TUNED");
  query.source = ndtune_own_source(client.get(), text.c_str(), flags.c_str());
  EXPECT_EQ(run(client), 4032);
  folder.write("headers/tuning.h", "#define OTHER");
  query.source = ndtune_own_source(client.get(), text.c_str(), flags.c_str());
  EXPECT_EQ(lookup(client).match, NDTUNE_MATCH_OWN);
}

TEST_F(ClientLibrary, TakesOnlyTheRegisteredVersionAndASafeDefault) {
  serve(config(4, 32));
  query.global[0] = 0;
  const auto after_registering = [&](const Json& registered) {
    const Client client(options);
    ndtune_register(client.get(), registered.dump().c_str(), nullptr);
    ndtune_launch found{};
    return client.lookup(query, found) == NDTUNE_OK ? std::string(found.options) : "none";
  };
  Json other = manifest();
  EXPECT_EQ(after_registering(other), "-DWPI=4");
  other["params"]["WPI"] = {2, 4};
  EXPECT_EQ(after_registering(other), "-DWPI=2");
  other["code"] = std::string("#include \"unknown.h\"") + kSource;
  EXPECT_EQ(after_registering(other), "none");
}

TEST_F(ClientLibrary, FallsBackToTheCacheAndThenItsOwnLaunchWhateverTheDaemonDoes) {
  const auto forever = [](const std::string& first, const std::string& again,
                          std::chrono::milliseconds pause) {
    return [=](int socket) {
      for (FakeDaemon::say(socket, first); FakeDaemon::say(socket, again);)
        std::this_thread::sleep_for(pause);
    };
  };
  std::string cut = results(config(8, 8));
  cut.resize(cut.size() / 2);
  const std::vector<FakeDaemon::Behaviour> faults{
      [](int) {},
      [](int socket) { recv(socket, std::array<char, 1>{}.data(), 1, 0); },
      forever("HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n", " ", 5ms),
      forever("HTTP/1.1 200 OK\r\n", std::string(4000, 'a') + ": b\r\n", 0ms),
      FakeDaemon::saying("SSH-2.0\r\n\r\n"),
      FakeDaemon::replying(cut),
      FakeDaemon::replying(std::string(100000, '[')),
      FakeDaemon::replying(
          R"({"format": "ndtune-results", "format_version": 1, "kernels": [{"name": "k"}]})"),
      FakeDaemon::replying("<html>", 500)};
  serve(config(4, 32));
  lookup(Client(options));
  options.deadline_ms = 0;
  ndtune_options uncached = options;
  uncached.cache = "";
  for (std::size_t i = 0; i <= faults.size(); ++i) {
    SCOPED_TRACE(i);
    i < faults.size() ? daemon.behave(faults[i]) : daemon.go_down();
    const ndtune_launch cached = lookup(Client(options));
    EXPECT_EQ(cached.origin, NDTUNE_FROM_CACHE);
    EXPECT_STREQ(cached.options, "-DWPI=4");
    EXPECT_THAT(cached.reason, HasSubstr("the daemon"));
    const ndtune_launch own = lookup(Client(uncached));
    EXPECT_TRUE(own.origin == NDTUNE_FROM_FALLBACK && own.match == NDTUNE_MATCH_OWN);
    EXPECT_TRUE(own.stages[0].global[0] == kN && own.stages[0].local[0] == 16);
  }
  for (const auto& file : std::filesystem::directory_iterator(cache))
    std::ofstream(file.path()) << "{damaged";
  EXPECT_EQ(lookup(Client(options)).origin, NDTUNE_FROM_FALLBACK);
}

TEST_F(ClientLibrary, PassesEachLaunchItsOwnScalarsAndSuppliesTheRest) {
  serve(config(4, 32));
  const Client client(options);
  std::vector<float> values(kN);
  const client::OwnedBuffer out(clCreateBuffer(context.get(), CL_MEM_COPY_HOST_PTR,
                                               kN * sizeof(float), values.data(), nullptr));
  const auto written_with = [&](const auto& n) {
    EXPECT_EQ(client.enqueue(queue.get(), query, out.get(), n, Supplied()), NDTUNE_OK);
    clEnqueueReadBuffer(queue.get(), out.get(), CL_TRUE, 0, kN * sizeof(float), values.data(), 0,
                        nullptr, nullptr);
    return std::ranges::count(values, 4032.0F);
  };
  for (const cl_uint n : {0U, 5U, 5U, 9U}) EXPECT_EQ(written_with(n), n);
  EXPECT_EQ(written_with(Supplied()), kN);
  EXPECT_EQ(client.enqueue(queue.get(), query, out.get(), cl_ulong{9}, Supplied()), NDTUNE_OPENCL);
  EXPECT_EQ(client.enqueue(queue.get(), query, Supplied(), Supplied(), Supplied()), NDTUNE_INVALID);
  EXPECT_EQ(client.enqueue(queue.get(), query, out.get()), NDTUNE_INVALID);
  const client::OwnedBuffer small(clCreateBuffer(context.get(), 0, 16, nullptr, nullptr));
  EXPECT_EQ(client.enqueue(queue.get(), query, small.get(), Supplied(), Supplied()),
            NDTUNE_INVALID);
  EXPECT_THAT(ndtune_last_error(), HasSubstr("out has 16 bytes"));
  // A driver soon gives a new buffer the address of one that was released.
  for (std::size_t turn = 0; turn < 64; ++turn) {
    const bool fits = turn % 2 == 0;
    const client::OwnedBuffer fresh(
        clCreateBuffer(context.get(), 0, (fits ? kN : kN - 1) * sizeof(float), nullptr, nullptr));
    EXPECT_EQ(client.enqueue(queue.get(), query, fresh.get(), 0U, Supplied()),
              fits ? NDTUNE_OK : NDTUNE_INVALID);
    clFinish(queue.get());
  }
}

TEST_F(ClientLibrary, KeepsItsOwnLaunchAgainstAnUnmeasuredOneFromTheDaemonOrTheCache) {
  Json untuned = Json::parse(results(config(4, 32)));
  untuned["kernels"][0]["results"] = Json::object();
  daemon.behave(FakeDaemon::replying(untuned.dump()));
  for (int start = 0; start < 2; ++start) {
    const Client client(options);
    const ndtune_launch own = lookup(client);
    EXPECT_TRUE(own.origin == NDTUNE_FROM_FALLBACK && own.match == NDTUNE_MATCH_OWN);
    EXPECT_EQ(own.stages[0].local[0], 16);
    EXPECT_EQ(ndtune_amount_of(&own, "room"), 16);
    EXPECT_EQ(run(client), 1016);
    daemon.go_down();
  }
}

TEST_F(ClientLibrary, NeverPassesOnAnIllegalLaunch) {
  serve(config(4, 1 << 20));
  EXPECT_EQ(lookup(Client(options)).match, NDTUNE_MATCH_OWN);
  query.global[0] = 0;
  EXPECT_EQ(lookup(Client(options)).match, NDTUNE_MATCH_DEFAULT);
}

TEST_F(ClientLibrary, SaysSoWhenItHasNothingToOffer) {
  query.global[0] = 0;
  ndtune_launch launch{};
  EXPECT_EQ(Client(options).lookup(query, launch), NDTUNE_UNAVAILABLE);
  EXPECT_THAT(ndtune_last_error(), HasSubstr("does not know this kernel"));
  EXPECT_EQ(ndtune_lookup(nullptr, nullptr, nullptr), NDTUNE_INVALID);
  serve(config(4, 32));
  query.size[1] = 5;
  EXPECT_EQ(Client(options).lookup(query, launch), NDTUNE_INVALID);
}

TEST_F(ClientLibrary, GivesOwnSourceOnlyItsOwnSettings) {
  serve(config(4, 32), /*with_source=*/false);
  const Client client(options);
  EXPECT_EQ(run(client), -1);
  EXPECT_THAT(ndtune_last_error(), HasSubstr("token"));
  query.source = client.own_source(kSource, "-D WPI=2");
  EXPECT_EQ(run(client), 4032);
  query.source = client.own_source(kSource, "-cl-fast-relaxed-math");
  EXPECT_EQ(run(client), 1016);
  query.source = client.own_source((std::string(kSource) + "// edited").c_str());
  EXPECT_EQ(run(client), 1016);
  EXPECT_THAT(lookup(client).reason, HasSubstr("another source"));
}

TEST_F(ClientLibrary, KnowsARegisteredManifestEvenWithoutTheDaemon) {
  options.token = "secret";
  const Client client(options);
  EXPECT_EQ(client.register_kernel("{\"nmae\": 1}"), NDTUNE_INVALID);
  daemon.behave(FakeDaemon::replying("{}", 201));
  EXPECT_EQ(client.register_kernel(manifest().dump().c_str()), NDTUNE_OK);
  EXPECT_THAT(daemon.log(), AllOf(HasSubstr("PUT /kernels/k"), HasSubstr("Bearer secret")));
  daemon.go_down();
  EXPECT_EQ(client.register_kernel(manifest().dump().c_str()), NDTUNE_UNAVAILABLE);
  EXPECT_EQ(run(client), 1016);
  query.global[0] = 0;
  EXPECT_EQ(run(client), 1064);
}

TEST_F(ClientLibrary, FallsBackWhenTheDriverRefusesAndReportsIt) {
  const auto refuse = [](const char* local) {
    setenv("SHIM_REFUSE", local, 1);  // NOLINT(concurrency-mt-unsafe)
  };
  refuse("32");
  serve(config(4, 32));
  ndtune_launch used{};
  EXPECT_EQ(run(Client(options)), 1016);
  query.global[0] = 0;
  EXPECT_EQ(run(Client(options), &used), 1064);
  EXPECT_TRUE(used.refused && used.origin == NDTUNE_FROM_FALLBACK &&
              used.match == NDTUNE_MATCH_DEFAULT);
  refuse("64");
  serve(config(4, 64));
  {
    const Client client(options);
    EXPECT_EQ(run(client), -1);
    query.global[0] = kN;
    query.source = client.own_source(kSource);
    EXPECT_EQ(run(client, &used), 1016);
    EXPECT_TRUE(used.refused && used.match == NDTUNE_MATCH_OWN);
  }
  refuse("0");
}

TEST_F(ClientLibrary, EnqueuesTheRewrittenSourceAndLooksUpTheAppsOwn) {
  const char* text =
      "kernel void k(global float* out, uint n) { out[get_global_id(0)] = get_global_size(0); }";
  const Json patch = {{"code", text}, {"params", nullptr}, {"global", {"n"}}, {"guarded", false}};
  const auto kernel = std::make_shared<Kernel>(a_package(patch.dump()).kernel);
  const Device described = identify(device);
  VariantSources variants;
  const SourceId id = variants.add(rewriting_of(*kernel).code);
  const Result result{.size = {kN},
                      .finalists = {{{{}, Extent{24, 1, 1}, Variant{id, {4, 1, 1}}}, 1, 0, true},
                                    {{{}, Extent{32, 1, 1}}, 2, 0, true}},
                      .driver = described.driver,
                      .variants = {id}};
  // Without the source, so the library has to open the variant's code with the app's.
  const std::string reply =
      write_export(
          {std::make_shared<ResultTable>(kernel, described, std::vector{result}, variants)}, false)
          .dump();
  ASSERT_EQ(reply.find("get_global_size"), std::string::npos);
  daemon.behave(FakeDaemon::replying(reply));
  const Client client(options);
  query.source = ndtune_own_source(client.get(), text, "");
  arg_count = 2;

  ndtune_launch used{};
  EXPECT_EQ(run(client, &used), kN);
  EXPECT_TRUE(used.rewritten && used.verified);
  EXPECT_EQ(used.stages[0].global[0], 43 * 24);
  EXPECT_EQ(lookup(client).stages[0].local[0], 32);

  const Client refused(options);
  query.source = ndtune_own_source(refused.get(), text, "");
  setenv("SHIM_REFUSE", "24", 1);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(run(refused, &used), kN);
  unsetenv("SHIM_REFUSE");  // NOLINT(concurrency-mt-unsafe)
  EXPECT_TRUE(used.refused && used.verified && !used.rewritten);
  EXPECT_EQ(used.stages[0].local[0], 32);
}

TEST_F(ClientLibrary, ServesAShippedFileWithNoDaemonOrThread) {
  folder.write("results.json", "\xEF\xBB\xBF" + results(config(2, 8)));
  const std::string file = folder / "results.json";
  const auto threads = entries_in("/proc/self/task");
  const Client client({.results_file = file.c_str()});
  EXPECT_EQ(entries_in("/proc/self/task"), threads);
  EXPECT_EQ(lookup(client).origin, NDTUNE_FROM_FILE);
  EXPECT_EQ(run(client), 2008);
  EXPECT_EQ(Client({.results_file = "missing.json"}).get(), nullptr);
  EXPECT_THAT(ndtune_last_error(), HasSubstr("missing.json"));
}

TEST_F(ClientLibrary, PicksUpRetunesWhileManyThreadsLaunch) {
  serve(config(4, 32));
  options.refresh_ms = 5;
  const Client client(options);
  std::atomic<int> before = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      EXPECT_EQ(run(client), 4032);
      ++before;
      EXPECT_TRUE(eventually([&] {
        const ndtune_launch launch = lookup(client);
        EXPECT_EQ(launch.stages[0].local[0] == 8, std::string(launch.options) == "-DWPI=2");
        const float value = run(client);
        EXPECT_TRUE(value == 4032 || value == 2008) << value;
        return value == 2008;
      }));
    });
  }
  EXPECT_TRUE(eventually([&] { return before == 4; }));
  serve(config(2, 8));
}

TEST_F(ClientLibrary, TellsTheDaemonOfSizesThatItKeepsUsing) {
  serve(config(4, 32));
  options.refresh_ms = 5;
  const Client client(options);
  for (query.size[0] = 1; query.size[0] < 100; ++query.size[0]) lookup(client);
  EXPECT_THAT(daemon.log(), HasSubstr("wanted=1x0"));
  query.size[0] = 777;
  EXPECT_TRUE(eventually([&] {
    lookup(client);
    return daemon.log().find("wanted=777") != std::string::npos;
  }));
}

TEST_F(ClientLibrary, KeepsItsMemoryBoundedWhenEverySizeIsNew) {
  serve(config(4, 32));
  const Client client(options);
  const auto in_use_after = [&](int lookups) {
    for (int i = 0; i < lookups; ++i) {
      ++query.size[0];
      lookup(client);
    }
    return mallinfo2().uordblks;
  };
  const std::size_t early = in_use_after(2000);
  EXPECT_LT(in_use_after(20000), early + 100000);
}

TEST_F(ClientLibrary, LeavesNoThreadSocketOrSignalHandlerBehind) {
  daemon.behave([](int socket) { recv(socket, std::array<char, 1>{}.data(), 1, 0); });
  options.deadline_ms = 0;
  const auto threads = entries_in("/proc/self/task");
  const auto descriptors = entries_in("/proc/self/fd");
  ::testing::internal::CaptureStderr();
  lookup(Client(options));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  // The fake daemon's side of the connection ends a moment later.
  EXPECT_TRUE(eventually([&] {
    return entries_in("/proc/self/task") <= threads && entries_in("/proc/self/fd") <= descriptors;
  }));
  EXPECT_EQ(std::signal(SIGPIPE, SIG_DFL), SIG_DFL);
}

}  // namespace
}  // namespace ndtune::testing
