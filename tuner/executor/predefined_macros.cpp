#include "tuner/executor/predefined_macros.h"

#include <fmt/format.h>

#include <set>
#include <stdexcept>

namespace ndtune {
namespace {

/// A probe may have to open a context as well as build a program.
constexpr Seconds kMacroProbeLimit = kOpenLimit + kLeastBuildLimit;

/// Makes one attempt, and may throw Accident.
MacroCache::Answers ask_compiler(WorkerPool& pool, const Instance& instance,
                                 const protocol::ProbeMacros& request,
                                 const std::stop_token& stop) {
  auto worker = pool.take(instance);
  const auto host = pool.share_host();
  const protocol::MacroValues reply = worker->ask(request, kMacroProbeLimit, stop);
  if (reply.outcome != Outcome::ok) worker->require_room(reply.detail);
  if (!reply.tainted) pool.put_back(instance, std::move(worker));
  if (reply.outcome != Outcome::ok)
    throw ProbeFailure("the driver cannot be asked for its macros: " + reply.detail);

  MacroCache::Answers answers(reply.defined.begin(), reply.defined.end());
  for (const std::string& name : request.names) answers.try_emplace(name);
  return answers;
}

}  // namespace

std::map<std::string, std::string> predefined_macros(WorkerPool& pool, const Instance& instance,
                                                     const std::string& options,
                                                     const std::vector<std::string>& names,
                                                     const std::stop_token& stop) {
  const std::string compiler =
      fmt::format("{}\n{}\n{}", instance.device.id, instance.device.driver, options);
  MacroCache::Answers answers = pool.macros().find(compiler, names);
  // In sorted order, the same names make the same program, whose binary may be cached.
  std::set<std::string> unknown;
  for (const std::string& name : names) {
    if (!is_identifier(name)) throw std::invalid_argument(quote(name) + " cannot name a macro");
    if (!answers.contains(name)) unknown.insert(name);
  }
  if (!unknown.empty()) {
    const protocol::ProbeMacros request{
        pool.choice_of(instance), options, {unknown.begin(), unknown.end()}};
    auto fresh = retrying([&] { return ask_compiler(pool, instance, request, stop); });
    pool.macros().store(compiler, fresh);
    answers.merge(fresh);
  }
  std::map<std::string, std::string> defined;
  for (const auto& [name, expansion] : answers) {
    if (expansion) defined.emplace(name, *expansion);
  }
  return defined;
}

}  // namespace ndtune
