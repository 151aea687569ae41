#include "client/resolver.h"

#include <algorithm>
#include <set>
#include <span>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/lookup/export.h"
#include "tuner/lookup/own_launch.h"
#include "tuner/model/scalar.h"
#include "tuner/model/settings.h"

namespace ndtune::client {
namespace {

static_assert(NDTUNE_MAX_SIZES == kMostSizeVariables && NDTUNE_MAX_STAGES == kMostStages);

constexpr std::size_t kLargestResultsFile = std::size_t{256} << 20;

std::string given_or(const char* given, const std::string& fallback) {
  return given != nullptr ? given : fallback;
}

PollerOptions poller_options(const ndtune_options& options) {
  const auto span = [](std::uint32_t ms, double fallback) {
    return Seconds(ms != 0 ? 1e-3 * ms : fallback);
  };
  return {.url = given_or(options.url, options.state != nullptr ? "" : environment("NDTUNE_URL")),
          .token = std::string(trim(given_or(options.token, environment("NDTUNE_TOKEN")))),
          .state = given_or(options.state, default_state_folder()),
          .cache = given_or(options.cache, xdg_folder("XDG_CACHE_HOME", ".cache")),
          .deadline = span(options.deadline_ms, 0.05),
          .refresh = span(options.refresh_ms, 5)};
}

Size size_in(const ndtune_query& query, const Manifest& manifest) {
  const std::span<const std::int64_t> all(query.size);
  const std::size_t count = manifest.size_variables.size();
  if (std::ranges::any_of(all, [](std::int64_t v) { return v < 0; }) ||
      std::ranges::any_of(all.subspan(count), [](std::int64_t v) { return v != 0; })) {
    fail("the size of {} is {}, none of them negative", manifest.name,
         fmt::join(manifest.size_variables, ", "));
  }
  return {all.begin(), all.begin() + static_cast<std::ptrdiff_t>(count)};
}

/// Never freed, so that a launch's strings outlast its client. There is one per program and name.
const char* intern(const std::string& text) {
  static std::mutex mutex;
  static auto& strings = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  return strings.insert(text).first->c_str();
}

std::optional<Launch> own_launch_of(const ndtune_query& query) {
  if (query.global[0] == 0) return std::nullopt;
  Launch own{.dimensions = static_cast<std::size_t>(std::ranges::find(query.global, 0) -
                                                    std::begin(query.global))};
  std::copy_n(query.global, own.dimensions, own.global.begin());
  if (query.local[0] != 0)
    std::copy_n(query.local, own.dimensions, own.local.emplace(Extent{1, 1, 1}).begin());
  return own;
}

/// The app's own launch as a configuration of the manifest, which can then size and supply the
/// arguments that follow it. Nothing if the manifest would launch otherwise.
std::optional<Answer> as_configuration(const Launch& own, const ndtune_query& query,
                                       const ResultTable& table, const Size& size) {
  const Manifest& manifest = table.kernel().manifest;
  if (manifest.stages.size() > 1) return std::nullopt;
  Config config{
      query.source != nullptr ? query.source->params(manifest) : manifest.reference.params,
      manifest.searches_local() ? own.local : std::nullopt};
  auto plan = plan_launch(manifest, table.device().limits, size, config);
  if (!plan || plan->launches.front().global != own.global ||
      plan->launches.front().local != own.local)
    return std::nullopt;
  return Answer{.size = size, .config = std::move(config), .plan = std::move(*plan)};
}

/// Puts the app's own launch in place of an answer that does not outrank it, and says why.
const char* prefer_own_launch(Resolution& resolution, const ndtune_query& query, bool to_build) {
  const std::optional<Launch> own = own_launch_of(query);
  if (!own || !resolution.table) return nullptr;
  const Manifest& manifest = resolution.table->kernel().manifest;
  const char* reason = reason_to_keep(*own, manifest, resolution.answer);
  if (reason == nullptr) return nullptr;
  if (auto answer = as_configuration(*own, query, *resolution.table, resolution.answer.size)) {
    resolution.answer = std::move(*answer);
  } else if (!to_build || (query.source != nullptr && manifest.stages.size() == 1)) {
    resolution.table = nullptr;
  } else {
    return nullptr;  // there is no program for the app's launch, or it takes other arguments
  }
  return reason;
}

void describe(Resolution& resolution, const ndtune_query& query) {
  const Manifest& manifest = resolution.table->kernel().manifest;
  const Answer& answer = resolution.answer;
  ndtune_launch& launch = resolution.launch;
  launch.match = static_cast<ndtune_match>(answer.match);
  launch.verified = answer.verified ? 1 : 0;
  launch.rewritten = answer.config.is_own_source() ? 0 : 1;
  launch.stale = answer.stale ? 1 : 0;
  std::string options = build_options(answer.config, manifest, answer.size);
  for (std::size_t i = 0;
       query.source != nullptr && i < query.source->parsed.include_folders.size(); ++i) {
    const std::string folder = query.source->parsed.include_folders[i];
    options += " -I " + (folder.find(' ') == std::string::npos ? folder : '"' + folder + '"');
  }
  launch.options = intern(options);

  for (const Launch& planned : answer.plan.launches) {
    ndtune_stage& stage = launch.stages[launch.stage_count];
    stage.entry = intern(manifest.stages[launch.stage_count++].entry);
    stage.dimensions = static_cast<cl_uint>(planned.dimensions);
    for (std::size_t d = 0; d < planned.dimensions; ++d) {
      stage.global[d] = static_cast<std::size_t>(planned.global[d]);
      stage.local[d] = planned.local ? static_cast<std::size_t>((*planned.local)[d]) : 0;
    }
  }
  for (std::size_t i = 0; i < manifest.args.size(); ++i) {
    const Arg& arg = manifest.args[i];
    if (!manifest.follows_settings(arg)) continue;
    if (launch.amount_count == NDTUNE_MAX_AMOUNTS)
      fail("more than {} arguments of {} follow the settings", NDTUNE_MAX_AMOUNTS, manifest.name);
    const auto* scalar = std::get_if<ScalarArg>(&arg);
    const bool whole =
        scalar != nullptr && std::holds_alternative<Expression>(scalar->value.front());
    launch.amounts[launch.amount_count++] = {
        intern(name_of(arg)),
        whole ? static_cast<std::int64_t>(integer_bits(scalar->value.front(), answer.plan.bindings))
              : answer.plan.counts[i]};
  }
}

/// Fills in the launch: the answer's, or the app's own. `reason` says why the answer is not the
/// daemon's, if it is not.
void settle(Resolution& resolution, const ndtune_query& query, bool to_build, const char* reason) {
  const char* keeps_own = prefer_own_launch(resolution, query, to_build);
  if (keeps_own != nullptr && *reason == '\0') reason = keeps_own;
  ndtune_launch& launch = resolution.launch;
  if (!resolution.table) {
    describe_own_launch(query, reason, launch);
    return;
  }
  describe(resolution, query);
  launch.reason = reason;
  if (keeps_own == nullptr) return;
  launch.origin = NDTUNE_FROM_FALLBACK;
  launch.match = NDTUNE_MATCH_OWN;
  if (query.source != nullptr) launch.options = intern(query.source->options);
}

}  // namespace

void describe_own_launch(const ndtune_query& query, const char* reason, ndtune_launch& launch) {
  if (query.global[0] == 0) {
    throw Unavailable(
        fmt::format("no launch is known for {}: {}; and the query has no launch of its own",
                    query.kernel, reason));
  }
  launch = {.origin = NDTUNE_FROM_FALLBACK,
            .match = NDTUNE_MATCH_OWN,
            .reason = reason,
            .options = intern(query.source != nullptr ? query.source->options : ""),
            .stage_count = 1};
  ndtune_stage& stage = launch.stages[0];
  stage.entry = intern(given_or(query.entry, query.kernel));
  stage.dimensions =
      static_cast<cl_uint>(std::ranges::find(query.global, 0) - std::begin(query.global));
  std::ranges::copy(query.global, stage.global);
  std::ranges::copy(query.local, stage.local);
}

Resolver::Resolver(const ndtune_options& options, Programs& programs) {
  if (options.results_file != nullptr) {
    const Json& document = shipped_.emplace(
        parse_json(read_file(options.results_file, kLargestResultsFile), options.results_file));
    check_export(Field(document, options.results_file));
    if (options.url == nullptr && options.state == nullptr) return;
  }
  poller_.emplace(
      poller_options(options),
      ResultPoller::Hooks{.preparing =
                              [&programs](const KernelKey& key, const ResultTable* previous,
                                          const ResultTable& next, const std::stop_token& stop) {
                                programs.prepare(key.handle.get(), previous, next, stop);
                              },
                          .changed = [this] { ++generation_; }});
}

const ndtune_source* Resolver::own_source(const char* text, const char* options) {
  ndtune_source source(text, options);
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      sources_, [&](const ndtune_source& known) { return known.stands_for(source); });
  return found != sources_.end() ? &*found : &sources_.emplace_back(std::move(source));
}

void Resolver::register_kernel(const char* manifest, const char* folder) {
  const auto registration = std::make_shared<const Registration>(manifest, folder);
  {
    const std::scoped_lock lock(mutex_);
    registered_[registration->name()] = {registration};
  }
  ++generation_;
  if (!poller_) throw Unavailable("this client uses no daemon");
  const Response response = registration->send(*poller_);
  if (!response.ok()) throw Unavailable(problem_detail(response));
}

const Resolver::Subscription& Resolver::subscribe(cl_device_id device, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = subscriptions_.find({device, name}); found != subscriptions_.end())
    return found->second;
  require(clRetainDevice(device), "retaining the device");
  Subscription subscription{.key = {OwnedDevice(device), {}, name}};
  subscription.key.device = identify(device);
  try {
    if (shipped_)
      subscription.shipped =
          read_export(Field(*shipped_, "the results file"), name, subscription.key.device);
  } catch (const InputError&) {
    // A damaged entry is no entry.
  }
  return subscriptions_.emplace(std::pair(device, name), std::move(subscription)).first->second;
}

/// In order of preference.
std::vector<Knowledge> Resolver::sources_for(const Subscription& subscription,
                                             const ndtune_query& query) {
  const KernelKey& key = subscription.key;
  std::vector<Knowledge> sources{poller_
                                     ? poller_->know(key, query.size)
                                     : Knowledge{.trouble = "the results file lacks this kernel"}};
  sources.push_back({subscription.shipped, NDTUNE_FROM_FILE});
  const std::scoped_lock lock(mutex_);
  const auto found = registered_.find(key.name);
  if (const auto kernel =
          found != registered_.end() ? found->second.manifest->fallback() : nullptr) {
    sources.push_back(
        {std::make_shared<const ResultTable>(kernel, key.device, std::vector<Result>{}),
         NDTUNE_FROM_FALLBACK});
  }
  return sources;
}

const char* Resolver::objection(const Kernel& kernel, const ndtune_query& query, bool to_build) {
  const std::scoped_lock lock(mutex_);
  const auto registered = registered_.find(kernel.manifest.name);
  if (registered != registered_.end()) {
    const auto [described, unseen] = registered->second.versions.try_emplace(kernel.version);
    if (unseen) described->second = registered->second.manifest->describes(kernel);
    if (!described->second) return "another version than the registered one was tuned";
  }
  if (query.source == nullptr) {
    return to_build && kernel.source.empty()
               ? "the daemon gives this kernel's source only to holders of its token"
               : nullptr;
  }
  const auto [match, fresh] =
      matches_.try_emplace({query.source, kernel.version + kernel.source_hash});
  if (fresh) match->second = query.source->matches(kernel);
  return match->second ? nullptr : "another source or other options than the app's were tuned";
}

VariantSources::Code Resolver::code_of(const ResultTable& table, SourceId id,
                                       const ndtune_source* own) {
  if (own == nullptr || !table.kernel().source.empty()) return table.variants().code(id);
  const std::scoped_lock lock(mutex_);
  VariantSources::Code& code = opened_[{own, id}];
  if (code) return code;
  if (const auto source = own->source_of(table.kernel())) code = table.variants().code(id, *source);
  return code;
}

Resolution Resolver::answer_from(const std::shared_ptr<const ResultTable>& table,
                                 const ndtune_query& query, Trust trust, bool to_build) {
  const Manifest& manifest = table->kernel().manifest;
  const Size size = size_in(query, manifest);
  const Sources sources = to_build && trust == Trust::tuned ? Sources::any : Sources::own;
  Resolution found;
  found.table = table;
  found.answer =
      trust == Trust::defaults ? table->default_answer(size) : table->answer(size, sources);
  const Config& config = found.answer.config;
  if (config.is_own_source()) return found;
  // A variant that has the size built in would cost a build at each new size, on the launch's path.
  if (found.answer.match == Answer::Match::exact ||
      guarded_ends(manifest, size, config) == Extent{})
    found.code = code_of(*table, config.variant.source, query.source);
  if (!found.code) found.answer = table->answer(size);
  return found;
}

Resolution Resolver::resolve(cl_device_id device, const ndtune_query& query, Trust trust,
                             bool to_build) {
  const Subscription& subscription = subscribe(device, query.kernel);
  const std::vector<Knowledge> sources = sources_for(subscription, query);
  const char* reason = sources.front().trouble;
  std::exception_ptr refusal;
  Resolution best;
  for (const Knowledge& source : sources) {
    if (!source.table || trust == Trust::own) continue;
    if (const char* why = objection(source.table->kernel(), query, to_build)) {
      reason = why;
      continue;
    }
    try {
      Resolution found = answer_from(source.table, query, trust, to_build);
      if (best.table && found.answer.match >= best.answer.match) continue;
      best = std::move(found);
      best.launch.origin = trust == Trust::defaults ? NDTUNE_FROM_FALLBACK : source.origin;
    } catch (const InputError&) {
      refusal = std::current_exception();
      reason = "the manifest allows no launch at this size";
      break;  // what is known to fail is not to be had from an older source either
    }
  }
  if (trust != Trust::tuned) reason = "the served launch could not run";

  if (poller_ && best.table && (best.answer.match != Answer::Match::exact || best.answer.stale))
    best.interest = poller_->declare_interest(subscription.key, best.answer.size);
  if (!best.table && refusal && query.global[0] == 0) std::rethrow_exception(refusal);
  const bool as_intended = best.table && (best.launch.origin == NDTUNE_FROM_DAEMON ||
                                          (best.launch.origin == NDTUNE_FROM_FILE && !poller_));
  settle(best, query, to_build, as_intended ? "" : reason);
  best.launch.refused = trust != Trust::tuned ? 1 : 0;
  return best;
}

}  // namespace ndtune::client
