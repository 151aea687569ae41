#include "client/interposer/collector.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>

namespace ndtune::interposer {
namespace {

struct Task {
  Held<cl_event> event;
  std::function<void(bool)> work;
};

/// Does the task's work if its command is over, and says whether it is.
bool settle(Task& task) {
  cl_int status = CL_QUEUED;
  driver(task.event.get())
      .clGetEventInfo(task.event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                      nullptr);
  if (status > CL_COMPLETE) return false;
  task.event.reset();
  try {
    task.work(status == CL_COMPLETE);
  } catch (const std::exception&) {
    // It is no business of the app's.
  }
  return true;
}

/// Polls the events on a thread that lives while there are any. With event callbacks instead,
/// NVIDIA's driver takes 1.4 us more for each later launch of the process.
class Collector {
 public:
  /// Never destroyed, since its thread may outlive `main`.
  static Collector& get() {
    static Collector& collector = *new Collector;
    return collector;
  }

  void add(Task task) {
    const std::scoped_lock lock(mutex_);
    added_.push_back(std::move(task));
    if (polling_ || closed_) return;
    // The thread inherits this mask, so that it takes none of the app's signals.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      std::thread([this] {
        while (settle_soon()) {
        }
      }).detach();
      polling_ = true;
    } catch (const std::system_error&) {
      // The next task tries again, and so does the exit.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void close() {
    if (getpid() != process_) return;
    for (int i = 0; i < kPollsAtExit && settle_soon(); ++i) {
    }
    const std::scoped_lock lock(settling_);
    closed_ = true;
  }

 private:
  static constexpr std::chrono::milliseconds kInterval{1};
  static constexpr int kPollsAtExit = 50;

  Collector() { (void)std::atexit(stop_collecting); }

  /// False if there is nothing more to wait for.
  bool settle_soon() {
    std::this_thread::sleep_for(kInterval);
    const std::scoped_lock settling(settling_);
    {
      const std::scoped_lock lock(mutex_);
      tasks_.splice(tasks_.end(), added_);
      if (closed_ || tasks_.empty()) return polling_ = false;
    }
    for (auto task = tasks_.begin(); task != tasks_.end();)
      task = settle(*task) ? tasks_.erase(task) : std::next(task);
    return true;
  }

  pid_t process_ = getpid();
  std::mutex settling_;  ///< held while files are written, so the app's launches never take it
  std::list<Task> tasks_;
  std::atomic<bool> closed_ = false;
  std::mutex mutex_;
  std::list<Task> added_;
  bool polling_ = false;
};

std::atomic<bool> used{false};

}  // namespace

void when_finished(Held<cl_event> event, std::function<void(bool)> work) {
  used = true;
  Collector::get().add({std::move(event), std::move(work)});
}

void stop_collecting() {
  if (used) Collector::get().close();
}

}  // namespace ndtune::interposer
