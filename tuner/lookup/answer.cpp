#include "tuner/lookup/answer.h"

#include <algorithm>
#include <cmath>

#include "tuner/base/error.h"
#include "tuner/lookup/carry_over.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

class HeldResults final : public ResultSource {
 public:
  explicit HeldResults(std::size_t count) : results(count) {}
  [[nodiscard]] std::shared_ptr<const Result> at(
      std::size_t number, std::span<const std::int64_t> /*size*/) const override {
    return results[number];
  }

  std::vector<std::shared_ptr<const Result>> results;
};

/// Of two results for one size, the first counts.
SizeIndex index_of(const Manifest& manifest, std::vector<Result>& results) {
  std::ranges::stable_sort(results, {}, &Result::size);
  results.erase(std::ranges::unique(results, {}, &Result::size).begin(), results.end());
  std::vector<std::int64_t> values;
  for (const Result& result : results) std::ranges::copy(result.size, std::back_inserter(values));
  return {manifest.size_variables.size(), values};
}

std::vector<AnswerDocument::Stage> describe_launches(const Manifest& manifest, const Plan& plan) {
  std::vector<AnswerDocument::Stage> stages(plan.launches.size());
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const Launch& launch = plan.launches[i];
    stages[i].entry = manifest.stages[i].entry;
    stages[i].global = lengths_of(launch.global, launch.dimensions);
    if (launch.local) stages[i].local = lengths_of(*launch.local, launch.dimensions);
    if (stages.size() == 1) break;
    for (const std::size_t arg : manifest.stages[i].args)
      stages[i].args.emplace_back(name_of(manifest.args[arg]));
  }
  return stages;
}

ScalarValue evaluate_scalar(const ScalarArg& arg, const Bindings& bindings) {
  ScalarValue components;
  for (const Number& number : arg.value) {
    match(
        number,
        [&](const Expression& value) {
          components.emplace_back(value.evaluate(bindings).value_or(0));
        },
        [&](double value) { components.emplace_back(value); },
        [&](std::uint64_t value) { components.emplace_back(value); });
  }
  return components;
}

/// Adds the arguments that depend on the configuration, which the caller cannot work out itself.
void describe_arguments(const Manifest& manifest, const Plan& plan, AnswerDocument& document) {
  for (std::size_t i = 0; i < manifest.args.size(); ++i) {
    if (!manifest.follows_settings(manifest.args[i])) continue;
    match(
        manifest.args[i],
        [&](const ScalarArg& arg) {
          document.values.emplace_back(arg.name, evaluate_scalar(arg, plan.bindings));
        },
        [&](const BufferArg& arg) { document.counts.emplace_back(arg.name, plan.counts[i]); },
        [&](const LocalArg& arg) { document.counts.emplace_back(arg.name, plan.counts[i]); });
  }
}

}  // namespace

ResultTable::ResultTable(std::shared_ptr<const Kernel> kernel, Device device,
                         std::vector<Result> results, VariantSources variants)
    : kernel_(std::move(kernel)),
      device_(std::move(device)),
      sizes_(index_of(kernel_->manifest, results)),
      variants_(std::move(variants)) {
  auto held = std::make_unique<HeldResults>(results.size());
  for (Result& result : results) {
    suspects_.add(result);
    const std::size_t number = sizes_.find(result.size).value_or(0);
    held->results[number] = std::make_shared<Result>(std::move(result));
  }
  source_ = std::move(held);
}

ResultTable::ResultTable(std::shared_ptr<const Kernel> kernel, Device device, SizeIndex sizes,
                         Suspects suspects, std::unique_ptr<const ResultSource> source,
                         VariantSources variants)
    : kernel_(std::move(kernel)),
      device_(std::move(device)),
      sizes_(std::move(sizes)),
      suspects_(std::move(suspects)),
      source_(std::move(source)),
      variants_(std::move(variants)) {}

std::shared_ptr<const Result> ResultTable::find(const Size& size) const {
  const auto number = sizes_.find(size);
  return number ? at(*number) : nullptr;
}

std::vector<Result> ResultTable::results() const {
  std::vector<Result> all;
  all.reserve(count());
  for (std::size_t number = 0; number < count(); ++number) all.push_back(*at(number));
  std::ranges::sort(all, {}, &Result::size);
  return all;
}

std::optional<Answer> ResultTable::offer(const Size& size, const Shared& result,
                                         const Finalist& finalist) const {
  auto plan = plan_launch(kernel_->manifest, device_.limits, size, finalist.config,
                          finalist.own_local_bytes);
  if (!plan) return std::nullopt;
  const bool exact = size == result->size;
  return Answer{.match = exact ? Answer::Match::exact : Answer::Match::nearest,
                .size = size,
                .config = finalist.config,
                .plan = std::move(*plan),
                .result = result,
                .finalist = &finalist,
                .verified = exact && result->verdict == Result::Verdict::verified,
                .stale = result->driver != device_.driver};
}

std::optional<Answer> ResultTable::carry_over(const Size& size, const Shared& result,
                                              Sources sources) const {
  const Manifest& manifest = kernel_->manifest;
  // Another value of a macro makes another program, of which nothing is known.
  for (std::size_t i = 0; i < size.size(); ++i) {
    if (manifest.is_macro(i) && size[i] != result->size[i]) return std::nullopt;
  }
  const auto first_of = [&](SourceId source) -> std::optional<Answer> {
    for (const Finalist& finalist : result->finalists) {
      if (finalist.config.variant.source != source || !finalist.portable ||
          suspects_.includes(finalist.config) || !is_proven(manifest, *result, finalist))
        continue;
      if (auto found = offer(size, result, finalist);
          found && carries_over(manifest, device_, *found))
        return found;
    }
    return std::nullopt;
  };
  std::optional<Answer> own = first_of(kOwnSource);
  // A variant that was no faster still gives a well-shaped group to a size that has none.
  const bool well_shaped = own && own->plan.launches.front().local;
  if (!offers_variants(*result, sources) || (well_shaped && !result->variant_wins())) return own;
  std::optional<Answer> variant = first_of(result->best_variant()->config.variant.source);
  const bool serves =
      variant && (result->variant_wins() || !own ||
                  guarded_ends(kernel_->manifest, size, variant->config) != Extent{});
  return serves ? variant : own;
}

std::optional<Answer> ResultTable::nearest(const Size& size, Sources sources) const {
  std::optional<Answer> found;
  std::size_t asked = 0;
  sizes_.walk_from(size, [&](std::size_t number) {
    found = carry_over(size, at(number), sources);
    return !found && ++asked < kMostNeighbours;
  });
  return found;
}

/// Throws if no neighbour has a finalist, and one says that the kernel is broken.
ResultTable::Shared ResultTable::nearest_with_finalists(const Size& size) const {
  std::vector<Shared> asked;
  sizes_.walk_from(size, [&](std::size_t number) {
    return asked.emplace_back(at(number))->finalists.empty() && asked.size() < kMostNeighbours;
  });
  if (!asked.empty() && !asked.back()->finalists.empty()) return asked.back();
  for (const Shared& result : asked) refuse_if_broken(*result);
  return nullptr;
}

bool ResultTable::offers_variants(const Result& result, Sources sources) const {
  if (sources == Sources::own || result.verdict != Result::Verdict::verified) return false;
  const Finalist* variant = result.best_variant();
  return variant != nullptr && variants_.contains(variant->config.variant.source);
}

bool ResultTable::serves_exactly(const Result& result, const Finalist& finalist) const {
  return result.timed && is_proven(kernel_->manifest, result, finalist) &&
         (finalist.strict || !suspects_.includes(finalist.config));
}

bool ResultTable::is_held_back(const Result& result) const {
  if (result.checks < Result::kChecks && result.verdict != Result::Verdict::verified) return true;
  const Finalist* winner = result.own_winner();
  return result.timed && winner != nullptr && !serves_exactly(result, *winner);
}

bool ResultTable::needs_check(const Result& result) const {
  const Finalist* variant = result.best_variant();
  return is_held_back(result) ||
         (variant != nullptr && !variants_.contains(variant->config.variant.source));
}

void ResultTable::refuse_if_broken(const Result& result) const {
  if (result.verdict != Result::Verdict::broken || result.driver != device_.driver) return;
  fail(Fault::unusable, "{} has no launch that is known to work on {}: at {}, {}",
       kernel_->manifest.name, device_.id, format_size(result.size, kernel_->manifest),
       result.warning);
}

Answer ResultTable::answer(const Size& size, Sources sources) const {
  if (const Shared exact = find(size)) {
    refuse_if_broken(*exact);
    const bool variant = exact->variant_wins() && offers_variants(*exact, sources);
    for (const Finalist* winner :
         {variant ? exact->best_variant() : nullptr, exact->own_winner()}) {
      if (winner == nullptr || !serves_exactly(*exact, *winner)) continue;
      if (auto found = offer(size, exact, *winner)) return std::move(*found);
    }
  }
  if (auto found = nearest(size, sources)) return std::move(*found);
  return default_answer(size);
}

Config ResultTable::default_for(const Size& size, const Result* neighbour) const {
  const Manifest& manifest = kernel_->manifest;
  const auto found = neighbour != nullptr ? neighbour->reference : std::nullopt;
  const bool has_failed = !suspects_.default_warning.empty();
  const Config& original = found ? *found : manifest.reference;

  // Where the default has failed, the usual cause is a kernel that is less guarded than its
  // manifest says, so nothing is padded.
  std::optional<Manifest> unpadded;
  if (has_failed) {
    for (Stage& stage : unpadded.emplace(manifest).stages) stage.guarded = false;
  }
  std::string why;
  auto config = found || has_failed ? adapt_config(unpadded ? *unpadded : manifest, device_.limits,
                                                   size, original, &why)
                                    : require_default(manifest, device_, size);
  if (config &&
      (departs_from_its_group(manifest, device_.limits, original, *config) ||
       (found && config != found && (neighbour->one_group || suspects_.includes(*config))))) {
    why = "the group that it was written for does not suit it";
    config.reset();
  }
  if (config && (!suspects_.default_fails_at.contains(size) || find(size))) return *config;
  fail(Fault::unusable, "{} has no launch that is known to work at this size: {}", manifest.name,
       has_failed ? suspects_.default_warning : why + "; tune this size");
}

Answer ResultTable::default_answer(const Size& size) const {
  const Shared neighbour = nearest_with_finalists(size);
  Answer answer;
  answer.size = size;
  answer.config = default_for(size, neighbour.get());
  answer.plan =
      plan_launch(kernel_->manifest, device_.limits, size, answer.config).value_or(Plan{});
  answer.warning = suspects_.default_warning;
  if (neighbour != nullptr && !neighbour->timed) answer.warning = neighbour->warning;
  if (neighbour != nullptr && is_held_back(*neighbour))
    answer.warning = "its stored result is not served until it has been tuned again";
  return answer;
}

std::string ResultTable::why_unrewritten(const Answer& answer) const {
  const Result* result = answer.result.get();
  if (result != nullptr && !result->variants.problem.empty()) return result->variants.problem;
  if (result != nullptr && offers_variants(*result, Sources::any))
    return "no variant is proven at other sizes";
  return kernel_->unrewritten.empty() ? "no variant has been verified" : kernel_->unrewritten;
}

AnswerDocument ResultTable::describe(const Answer& answer) const {
  const Manifest& manifest = kernel_->manifest;
  NamedConfig config = name_config(answer.config, manifest);
  AnswerDocument document;
  document.kernel = manifest.name;
  document.device = device_.id;
  document.size = name_size(answer.size, manifest);
  document.match = answer.match;
  document.verified = answer.verified;
  document.stale = answer.stale;
  document.params = std::move(config.params);
  document.options = build_options(answer.config, manifest, answer.size);
  document.launches = describe_launches(manifest, answer.plan);
  describe_arguments(manifest, answer.plan, document);
  document.source_hash = kernel_->source_hash;
  document.warning = answer.result ? answer.result->warning : answer.warning;
  if (const Shared& result = answer.result) {
    document.measured =
        AnswerDocument::Measurement{name_size(result->size, manifest), answer.finalist->time_us,
                                    answer.default_time_us(), result->at};
    document.pinned = result->pinned;
  }
  document.variant = std::move(config.variant);
  document.code = variants_.code(answer.config.variant.source);
  return document;
}

}  // namespace ndtune
