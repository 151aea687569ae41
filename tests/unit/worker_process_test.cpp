#include "tuner/executor/worker_process.h"

#include <future>

#include "tests/support/helpers.h"

namespace ndtune::testing {
namespace {

TEST(WorkerProcess, NeitherRunsNorTimesOutWhileItIsPaused) {
  const TemporaryFolder folder;
  folder.write("worker", "#!/bin/sh\nhead -c 1 <&3; exit 7\n");
  std::filesystem::permissions(folder / "worker", std::filesystem::perms::owner_all);
  WorkerProcess worker({folder / "worker", folder / "cache"}, "");

  worker.set_paused(true);
  auto call = std::async(std::launch::async, [&]() -> std::string {
    try {
      return worker.call({{"op", "loader"}}, Seconds(1), {}).dump();
    } catch (const WorkerLost& lost) {
      return lost.what();
    }
  });
  EXPECT_EQ(call.wait_for(Seconds(1.1)), std::future_status::timeout);
  worker.set_paused(false);
  EXPECT_THAT(call.get(), ::testing::HasSubstr("exit status 7"));
}

}  // namespace
}  // namespace ndtune::testing
