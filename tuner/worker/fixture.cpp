#include "tuner/worker/fixture.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/opencl/identify.h"
#include "tuner/spec/npy.h"
#include "tuner/spec/scalar.h"
#include "tuner/worker/thread_spread.h"

namespace ndtune::worker {
namespace {

cl::NDRange nd_range(const Extent& extent, std::size_t dimensions) {
  const auto at = [&](std::size_t d) { return static_cast<std::size_t>(extent[d]); };
  if (dimensions == 1) return {at(0)};
  return dimensions == 2 ? cl::NDRange(at(0), at(1)) : cl::NDRange(at(0), at(1), at(2));
}

/// The stages' total time, once they have finished. A failed command also counts as finished.
double microseconds(const std::vector<cl::Event>& events) {
  double total = 0;
  for (const cl::Event& event : events) {
    if (const cl_int status = event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(); status < 0) {
      throw TrialFailure(Outcome::crashed, "the launch failed: " + status_name(status), true);
    }
    total += 1e-3 * static_cast<double>(event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                        event.getProfilingInfo<CL_PROFILING_COMMAND_START>());
  }
  return std::max(total, 1e-3);
}

}  // namespace

Fixture::Fixture(Toolkit& toolkit, Programs& programs, const KernelPackage& package, Size size,
                 Config reference)
    : toolkit_(toolkit),
      programs_(programs),
      context_(toolkit.context()),
      manifest_(package.kernel.manifest),
      size_(std::move(size)),
      reference_(std::move(reference)) {
  for (std::size_t i = 0; i < manifest_.args.size(); ++i) {
    if (manifest_.args[i].kind == Arg::Kind::buffer) buffers_.try_emplace(i, toolkit, package, i);
  }
  baseline_ = run_on_restored(prepare(reference_, Programs::Form::inspected));

  for (auto& [index, buffer] : buffers_) {
    buffer.compare_guards();
    toolkit.compare(buffer.live(), buffer.initial(), buffer.data(buffer.scalars()),
                    buffer.arg().type, std::nullopt);
  }
  const std::vector<Difference> changes = toolkit.differences();
  auto change = changes.begin();
  for (auto& [index, buffer] : buffers_) {
    buffer.judge_guards(change[0], change[1]);
    const Arg& arg = buffer.arg();
    std::optional<std::string_view> expected;
    if (!arg.expect.empty() && size_ == manifest_.sizes.front()) {
      expected = npy_data(package.data.at(arg.expect), arg.expect, arg.type);
    }
    expectations_.emplace_back(toolkit, buffer, change[2].count > 0, expected);
    change += 3;
  }
  if (std::ranges::none_of(expectations_, &Expectation::is_output)) {
    throw TrialFailure(Outcome::refused,
                       "it changes no checked buffer, so nothing could be verified; look at the "
                       "arguments' values and \"fill\", and at \"check\"");
  }
  judge();
}

Fixture::Prepared Fixture::prepare(const Config& config, Programs::Form form) {
  std::shared_ptr<Program> program = programs_.get(config, size_, form);
  std::string why;
  auto plan =
      plan_launch(manifest_, context_.device.limits, size_, config, program->own_local_bytes, &why);
  if (!plan) throw TrialFailure(Outcome::refused, why);
  // Each buffer is held live and as it starts, and outputs also as they should end.
  if (plan->buffer_bytes > context_.device.limits.memory_bytes / 4) {
    throw TrialFailure(
        Outcome::refused,
        fmt::format("its buffers take {} MiB, and tuning allows a quarter of the device's {} MiB; "
                    "tune a smaller size",
                    plan->buffer_bytes >> 20, context_.device.limits.memory_bytes >> 20));
  }
  return {std::move(program), std::move(*plan)};
}

void Fixture::set_arguments(cl::Kernel& kernel, const Stage& stage, const Plan& plan) {
  for (cl_uint position = 0; position < stage.args.size(); ++position) {
    const std::size_t index = stage.args[position];
    const Arg& arg = manifest_.args[index];
    try {
      if (arg.kind == Arg::Kind::buffer) {
        kernel.setArg(position, buffers_.at(index).view());
      } else if (arg.kind == Arg::Kind::local) {
        kernel.setArg(position,
                      cl::Local(static_cast<std::size_t>(plan.counts[index] * arg.type.bytes())));
      } else {
        const std::vector<std::uint8_t> bytes = encode_scalar(arg, plan.bindings);
        kernel.setArg(position, bytes.size(), bytes.data());
      }
    } catch (const cl::Error& error) {
      throw TrialFailure(Outcome::refused,
                         fmt::format("args[{}] ({}) does not fit {} as {}: {}", index, arg.name,
                                     stage.entry, arg.type.name(), describe(error)));
    }
  }
}

/// Some drivers abort instead of refusing a launch beyond these limits.
void Fixture::check_kernel_limits(const cl::Kernel& kernel, const Launch& launch) const {
  const auto bytes =
      static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(context_.handle));
  if (bytes > context_.device.limits.local_bytes) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("it needs {} bytes of local memory and the device has {}", bytes,
                                   context_.device.limits.local_bytes));
  }
  // NVIDIA states 256 for kernels that run well with 1024, so there the launch decides.
  if (!launch.local || context_.device.platform == "NVIDIA CUDA") return;
  const auto most = static_cast<std::int64_t>(
      kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context_.handle));
  const Extent& local = *launch.local;
  if (local[0] * local[1] * local[2] > most) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("this kernel allows groups of at most {} items", most));
  }
}

Fixture::Events Fixture::enqueue(const Prepared& prepared) {
  Events events(manifest_.stages.size());
  for (std::size_t i = 0; i < events.size(); ++i) {
    cl::Kernel& kernel = prepared.program->stages[i];
    const Launch& launch = prepared.plan.launches[i];
    set_arguments(kernel, manifest_.stages[i], prepared.plan);
    check_kernel_limits(kernel, launch);
    try {
      context_.queue.enqueueNDRangeKernel(
          kernel, cl::NullRange, nd_range(launch.global, launch.dimensions),
          launch.local ? nd_range(*launch.local, launch.dimensions) : cl::NullRange, nullptr,
          &events[i]);
    } catch (const cl::Error& error) {
      throw TrialFailure(Outcome::refused,
                         "the driver refuses the launch: " + status_name(error.err()));
    }
  }
  return events;
}

Verdict Fixture::run_on_restored(const Prepared& prepared) {
  for (auto& [index, buffer] : buffers_) {
    buffer.resize(prepared.plan);
    buffer.restore();
    buffer.mark_dirty();
  }
  const Events events = enqueue(prepared);
  context_.queue.finish();
  return {.time_us = microseconds(events), .own_local_bytes = prepared.program->own_local_bytes};
}

void Fixture::judge() {
  for (Expectation& expectation : expectations_) expectation.compare();
  const std::vector<Difference> differences = toolkit_.differences();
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

void Fixture::sharpen() {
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
  enqueue(reference);
  repeatable_ = passes();
}

Verdict Fixture::check(const Config& config, Programs::Form form) {
  Verdict verdict = run_on_restored(prepare(config, form));
  judge();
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
  std::vector<std::vector<Events>> events(configs.size());
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < configs.size(); ++turn) {
      // Rotating, and reversing every other round, varies each one's predecessor.
      const std::size_t i =
          (round / 2 + (round % 2 == 0 ? turn : configs.size() - turn)) % configs.size();
      for (const Expectation& expectation : expectations_) {
        if (expectation.is_input() || !repeatable_) expectation.buffer().restore();
        if (!expectation.is_input()) expectation.buffer().mark_dirty();
      }
      if (!manifest_.warm_cache) toolkit_.evict(prepared[i].plan.buffer_bytes);
      events[i].push_back(enqueue(prepared[i]));
    }
  }
  context_.queue.finish();
  std::vector<std::vector<double>> samples(configs.size());
  for (std::size_t i = 0; i < configs.size(); ++i) {
    std::ranges::transform(events[i], std::back_inserter(samples[i]), microseconds);
  }
  return samples;
}

}  // namespace ndtune::worker
