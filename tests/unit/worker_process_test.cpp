#include "tuner/executor/worker_process.h"

#include "tests/support/scripted_workers.h"

namespace ndtune::testing {
namespace {

using ::testing::ThrowsMessage;

/// One scripted worker, and a request to it with a limit of 10 s.
struct Supervision : ::testing::Test, ScriptedWorkers {
  Verdict ask(const WorkerAct& act, const std::stop_token& stop = {}) {
    on<protocol::WarmUp>(act);
    return worker.ask(protocol::WarmUp{}, Seconds(10), stop);
  }

  WorkerProcess worker{pool.setup(), ""};
};

TEST_F(Supervision, AReplyJustInTimeIsTaken) {
  EXPECT_EQ(ask({.takes = Seconds(10) - kTick}).outcome, Outcome::ok);
  EXPECT_TRUE(worker.alive());
}

TEST_F(Supervision, AWorkerIsKilledAtItsDeadline) {
  EXPECT_THAT([&] { ask(hanging()); }, ThrowsMessage<WorkerLost>(HasSubstr("within 10 s")));
  EXPECT_EQ(clock->running(), Seconds(10));
  EXPECT_FALSE(worker.alive());
}

TEST_F(Supervision, APauseMovesTheDeadlineByItsOwnLength) {
  WorkerAct act = hanging();
  act.meanwhile = [&](Seconds now) { worker.set_paused(now >= Seconds(1) && now < Seconds(61)); };
  EXPECT_THROW(ask(act), WorkerLost);
  EXPECT_EQ(clock->running(), Seconds(70));
}

TEST_F(Supervision, ASuspensionOfTheSupervisorDoesNotCount) {
  const auto suspend = [&](Seconds) { clock->suspend(Seconds(60)); };
  EXPECT_EQ(ask({.takes = Seconds(1), .meanwhile = suspend}).outcome, Outcome::ok);
}

TEST_F(Supervision, AWorkerThatSomeoneElseKeepsStoppedIsAnAccident) {
  EXPECT_THAT([&] { ask({.takes = Seconds(1), .stopped_from_outside = true}); },
              ThrowsMessage<Accident>(HasSubstr("stopped from outside")));
  EXPECT_EQ(clock->running(), Seconds(5));
  EXPECT_FALSE(worker.alive());
}

TEST_F(Supervision, AStopRequestEndsTheWaitAndTheWorker) {
  std::stop_source source;
  WorkerAct act = hanging();
  act.meanwhile = [&](Seconds) { source.request_stop(); };
  EXPECT_THROW(ask(act, source.get_token()), Stopped);
  EXPECT_EQ(clock->running(), kTick);
  EXPECT_FALSE(worker.alive());
}

TEST_F(Supervision, ACrashOnAFullDiskIsAnAccident) {
  lack_of_room = "the disk is full";
  EXPECT_THAT([&] { ask(crashing()); }, ThrowsMessage<Accident>(HasSubstr("the disk is full")));
}

TEST_F(Supervision, SoIsOneThatSaysTheDiskWasFull) {
  const WorkerExit end{"Aborted", false, "LLVM ERROR: No space left on device"};
  EXPECT_THROW(ask({.dies = end}), Accident);
}

TEST_F(Supervision, AFaultEndsTheWorker) {
  EXPECT_THAT([&] { ask({.reply = protocol::Fault{"no memory", true}}); },
              ThrowsMessage<Accident>(HasSubstr("no memory")));
  EXPECT_FALSE(worker.alive());
}

/// A real process, which runs a shell script once a request comes.
struct ShellWorker : ::testing::Test {
  [[nodiscard]] WorkerSetup running(const std::string& script) const {
    // Without the subshell, dash uses vfork. It cannot be stopped while it waits for that child.
    folder.write("worker", "#!/bin/sh\n(head -c 1 <&3 >/dev/null); " + script + "\n");
    std::filesystem::permissions(folder / "worker", std::filesystem::perms::owner_all);
    return {folder / "worker", folder / "cache"};
  }
  void ask(const std::string& script) const {
    WorkerProcess(running(script), "").ask(protocol::FindLoader{}, Seconds(60), {});
  }

  TemporaryFolder folder;
};

TEST_F(ShellWorker, AnExitOrAFaultIsItsOwnDoingAndAKillIsNot) {
  EXPECT_THAT([&] { ask("echo sorry >&2; exit 7"); },
              ThrowsMessage<WorkerLost>(HasSubstr("(exit status 7): sorry")));
  EXPECT_THAT([&] { ask("ulimit -c 0; kill -SEGV $$"); },
              ThrowsMessage<WorkerLost>(HasSubstr("Segmentation fault")));
  EXPECT_THAT([&] { ask("kill -KILL $$"); }, ThrowsMessage<Accident>(HasSubstr("from outside")));
}

TEST_F(ShellWorker, DoesNotRunWhileItIsPaused) {
  const auto link = spawn_worker(running("exit 7"), "");
  link->set_paused(true);
  const Json message = protocol::RequestCodec().write(protocol::FindLoader{});
  bool was_stopped = false;
  const auto continue_once_stopped = [&] {
    if (link->is_stopped() && !std::exchange(was_stopped, true)) link->set_paused(false);
    return true;
  };
  EXPECT_FALSE(link->exchange(message, continue_once_stopped).has_value());
  EXPECT_TRUE(was_stopped);
  EXPECT_EQ(link->await_exit().how, "exit status 7");
}

}  // namespace
}  // namespace ndtune::testing
