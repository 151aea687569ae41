#include "tuner/worker/fixture.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/base/npy.h"
#include "tuner/worker/cut_short.h"
#include "tuner/worker/thread_spread.h"

namespace ndtune::worker {
namespace {

/// How far the device's timer may exceed the host's, which misses the start of a launch.
constexpr Seconds kTimerSlack{0.1};

Expectation::Match match_for(const Manifest& manifest, const DataSet& data) {
  using Match = Expectation::Match;
  if (manifest.captured) return Match::bits;
  if (data.exact) return Match::value;
  return data.kind == DataSet::Kind::whole ? Match::whole : Match::tolerance;
}

}  // namespace

Fixture::Fixture(BufferOperations& operations, Programs& programs, const KernelPackage& package,
                 Size size, Config reference)
    : operations_(operations),
      programs_(programs),
      context_(operations.context()),
      package_(package),
      manifest_(package.kernel.manifest),
      size_(std::move(size)),
      reference_(std::move(reference)) {
  for (std::size_t i = 0; i < manifest_.args.size(); ++i) {
    if (const auto* arg = std::get_if<BufferArg>(&manifest_.args[i]))
      buffers_.try_emplace(i, operations, *arg, package.data, i);
  }
}

Verdict Fixture::load(const DataSet& data) {
  const bool listed = data.kind == DataSet::Kind::listed;
  const Manifest& given = package_.kernel.manifest;
  expectations_.clear();
  repeatable_ = false;
  std::ranges::copy(listed ? given.datasets.at(data.number) : given.args, manifest_.args.begin());
  for (auto& [index, buffer] : buffers_) buffer.choose_data(data, !written_.contains(index));
  const Prepared reference = prepare(reference_, Programs::Form::plain);
  const Verdict baseline = run_on_restored(reference);

  bool with_files = (listed || data.kind == DataSet::Kind::manifest) &&
                    size_ == given.sizes.front() && manifest_.has_expected_output();
  if (with_files && given.captured && std::ranges::any_of(buffers_, [](const auto& entry) {
        return entry.second.scalars_in_file() < entry.second.scalars();
      })) {
    compare_recorded_start(buffers_, package_.data, [&] { run_on_restored(reference); });
    with_files = false;
  }
  expect_what_it_left(data, with_files);
  if (!listed && std::ranges::none_of(expectations_, &Expectation::is_output)) {
    throw TrialFailure(Outcome::refused,
                       "it changes no checked buffer, so nothing could be verified; look at the "
                       "arguments' values and \"fill\", and at \"check\"",
                       Cause::uncheckable);
  }
  if (const auto nan = std::ranges::find_if(expectations_, &Expectation::has_nan);
      nan != expectations_.end()) {
    if (data.kind == DataSet::Kind::manifest) blame_a_stray_read(reference);
    throw TrialFailure(
        Outcome::refused,
        fmt::format("{} comes out as NaN or infinite, so nothing can be checked against it; give "
                    "the inputs a \"fill\" range that suits the kernel",
                    nan->buffer().arg().name),
        Cause::uncheckable);
  }
  if (with_files) judge();
  return baseline;
}

void Fixture::expect_what_it_left(const DataSet& data, bool with_files) {
  for (auto& [index, buffer] : buffers_) {
    buffer.compare_guards();
    operations_.compare(buffer.live(), buffer.initial(), buffer.data(buffer.scalars()),
                        buffer.arg().type, std::nullopt);
  }
  const std::vector<Difference> changes = operations_.differences();
  auto change = changes.begin();
  for (auto& [index, buffer] : buffers_) {
    buffer.judge_guards(change[0], change[1]);
    const BufferArg& arg = buffer.arg();
    std::optional<std::string_view> expected;
    if (with_files && !arg.expect.empty())
      expected = npy_data(package_.data.at(arg.expect), arg.expect, arg.type);
    const bool changed = change[2].count > 0;
    if (changed) {
      written_.insert(index);
    } else {
      buffer.mark_clean();
    }
    // A recording has a file for each buffer that the app's launch changed.
    expectations_.emplace_back(operations_, buffer, changed && !(with_files && manifest_.captured),
                               expected, match_for(manifest_, data));
    change += 3;
  }
}

Fixture::Prepared Fixture::prepare(const Config& config, Programs::Form form) {
  std::shared_ptr<Program> program = programs_.get(config, size_, form);
  std::string why;
  auto plan =
      plan_launch(manifest_, context_.device.limits, size_, config, program->own_local_bytes, &why);
  if (!plan) throw TrialFailure(Outcome::refused, why, Cause::limit);
  if (plan->buffer_bytes > context_.device.limits.memory_bytes / kBufferCopies) {
    throw TrialFailure(
        Outcome::refused,
        fmt::format("its buffers take {} MiB, and tuning allows a quarter of the device's {} MiB; "
                    "tune a smaller size",
                    plan->buffer_bytes >> 20, context_.device.limits.memory_bytes >> 20),
        Cause::uncheckable);
  }
  return {std::move(program), std::move(*plan)};
}

Events Fixture::enqueue(const Prepared& prepared) {
  return enqueue_plan(
      context_, manifest_, *prepared.program, prepared.plan,
      [&](std::size_t index) -> const cl::Buffer& { return buffers_.at(index).view(); });
}

Verdict Fixture::run_on_restored(const Prepared& prepared) {
  for (auto& [index, buffer] : buffers_) {
    buffer.resize(prepared.plan);
    buffer.restore();
    buffer.mark_dirty();
  }
  const Events events = enqueue(prepared);
  // The device's timer runs on while this process is suspended.
  const double most_us = 1e6 * (await_launch(context_, events, limit_) + kTimerSlack).count();
  return {.time_us = std::min(timer_.microseconds(events), most_us),
          .own_local_bytes = prepared.program->own_local_bytes};
}

void Fixture::judge() {
  for (Expectation& expectation : expectations_) expectation.compare();
  const std::vector<Difference> differences = operations_.differences();
  for (const Expectation& expectation : expectations_) expectation.judge_guards(differences);
  for (const Expectation& expectation : expectations_) expectation.judge(differences);
  for (const Expectation& expectation : expectations_) {
    if (expectation.is_input()) expectation.buffer().mark_clean();
  }
}

bool Fixture::passes() {
  try {
    judge();
    return true;
  } catch (const TrialFailure& failure) {
    if (failure.verdict().tainted) throw;
    for (auto& [index, buffer] : buffers_) buffer.mark_dirty();
    return false;
  }
}

void Fixture::poison_outputs() {
  const Prepared reference = prepare(reference_, Programs::Form::plain);
  for (Expectation& expectation : expectations_) expectation.poison();
  run_on_restored(reference);
  bool keep = passes();
  if (!keep) {
    for (Expectation& expectation : expectations_) expectation.keep_overwritten_poison();
    run_on_restored(reference);
    keep = passes();
  }
  for (Expectation& expectation : expectations_) expectation.settle(keep);
  if (!keep) return;
  await_launch(context_, enqueue(reference), limit_);
  repeatable_ = passes();
}

Verdict Fixture::naming_free_order(Verdict failure) const {
  const auto reordered = std::ranges::find_if(expectations_, &Expectation::is_reordered);
  if (failure.tainted || reordered == expectations_.end()) return failure;
  failure.cause = Cause::free_order;
  failure.detail = fmt::format(
      R"(the order of {0} is free: it gets the same elements in another order. If any order will )"
      R"(do, give {0} "check": "unordered")",
      reordered->buffer().arg().name);
  return failure;
}

Verdict Fixture::check(const Config& config, Programs::Form form) {
  Verdict verdict = run_on_restored(prepare(config, form));
  try {
    judge();
  } catch (const TrialFailure& failure) {
    if (config != reference_) throw;
    throw TrialFailure(naming_free_order(failure.verdict()));
  }
  return verdict;
}

/// Throws if the output follows the values in some buffer's guards. They are switched twice, since
/// a race could change the output once by chance.
void Fixture::blame_a_stray_read(const Prepared& reference) {
  for (auto& [index, buffer] : buffers_) {
    const auto passes_with = [&, &changed = buffer](bool plain) {
      changed.replace_guards(plain);
      run_on_restored(reference);
      const bool passed = passes();
      changed.replace_guards(false);
      return passed;
    };
    if (passes_with(true) || !passes_with(false) || passes_with(true) || !passes_with(false))
      continue;
    throw TrialFailure(
        Outcome::wrong,
        fmt::format(R"(reads out of bounds: its output depends on what lies beside {0}, which has )"
                    R"({1} elements. Raise the "count" of {0})",
                    buffer.arg().name, buffer.count()),
        Cause::out_of_bounds);
  }
}

Verdict Fixture::repeat() {
  for (auto& [index, buffer] : buffers_) buffer.replace_guards(true);
  Verdict verdict;
  try {
    verdict = check(reference_);
  } catch (const TrialFailure& failure) {
    verdict = failure.verdict();
    if (verdict.tainted) throw;
  }
  for (auto& [index, buffer] : buffers_) buffer.replace_guards(false);
  if (verdict.outcome == Outcome::wrong && verdict.cause == Cause::unknown)
    blame_a_stray_read(prepare(reference_, Programs::Form::plain));
  return verdict;
}

std::vector<std::vector<double>> Fixture::time(const std::vector<Config>& configs,
                                               std::size_t rounds) {
  std::vector<Prepared> prepared;
  for (const Config& config : configs) {
    const Plan& plan = prepared.emplace_back(prepare(config, Programs::Form::plain)).plan;
    for (auto& [index, buffer] : buffers_) {
      if (plan.counts[index] <= buffer.count()) continue;
      buffer.resize(plan);
      buffer.restore();
    }
  }
  const auto spread = context_.device.is_cpu() ? std::make_unique<ThreadSpread>() : nullptr;
  // Everything is queued before anything is awaited, so the device never idles between samples.
  std::vector<std::pair<std::size_t, Events>> launches;
  const bool watchdog = may_have_watchdog(context_);
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t place = 0; place < configs.size(); ++place) {
      // Rotating, and reversing every other round, varies each one's predecessor.
      const std::size_t i =
          (round / 2 + (round % 2 == 0 ? place : configs.size() - place)) % configs.size();
      for (const Expectation& expectation : expectations_) {
        if (expectation.is_input() || !repeatable_) expectation.buffer().restore();
        if (!expectation.is_input()) expectation.buffer().mark_dirty();
      }
      if (!manifest_.warm_cache) operations_.evict(prepared[i].plan.buffer_bytes);
      launches.emplace_back(i, enqueue(prepared[i]));
      // A watchdog times all that is submitted at once.
      if (watchdog) context_.queue.flush();
    }
  }
  context_.queue.finish();
  std::vector<std::vector<double>> samples(configs.size());
  for (const auto& [i, events] : launches) samples[i].push_back(timer_.microseconds(events));
  return samples;
}

}  // namespace ndtune::worker
