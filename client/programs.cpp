#include "client/programs.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "client/own_source.h"
#include "tuner/model/settings.h"

namespace ndtune::client {
namespace {

constexpr std::size_t kMostPrograms = 64;
constexpr std::size_t kMostPrepared = 16;

OwnedProgram build(cl_context context, cl_device_id device, const Recipe& recipe) {
  cl_int status = CL_SUCCESS;
  const char* text = (recipe.code.empty() ? recipe.source : recipe.code).c_str();
  OwnedProgram built(clCreateProgramWithSource(context, 1, &text, nullptr, &status));
  require(status, "creating the program");
  if (clBuildProgram(built.get(), 1, &device, recipe.options.c_str(), nullptr, nullptr) !=
      CL_SUCCESS) {
    std::size_t size = 0;
    clGetProgramBuildInfo(built.get(), device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::string log(size + 1, '\0');
    clGetProgramBuildInfo(built.get(), device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
    throw DriverError(CL_BUILD_PROGRAM_FAILURE,
                      "building " + recipe.name + ": " + log.substr(0, log.find('\0')));
  }
  return built;
}

/// The source and the options of each program that a table can serve.
std::set<std::pair<SourceId, std::string>> served_by(const ResultTable& table) {
  const Manifest& manifest = table.kernel().manifest;
  std::set<std::pair<SourceId, std::string>> served{
      {kOwnSource, build_options(manifest.reference, manifest, {})}};
  for (const Result& result : table.results()) {
    for (const Finalist& finalist : result.finalists) {
      const Config& config = finalist.config;
      if (&finalist == &result.finalists.front() || &finalist == result.own_winner() ||
          (finalist.portable && config.is_own_source()))
        served.emplace(config.variant.source, build_options(config, manifest, result.size));
    }
  }
  return served;
}

}  // namespace

OwnedProgram Programs::get(cl_context context, cl_device_id device, const Recipe& recipe) {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const auto& entry) {
    return entry->context.get() == context && entry->device == device && entry->recipe == recipe;
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    require(clRetainContext(context), "retaining the context");
    entries_.push_front(std::make_shared<Entry>(OwnedContext(context), device, recipe));
    if (entries_.size() > kMostPrograms) entries_.pop_back();
  }
  const std::shared_ptr<Entry> entry = entries_.front();
  lock.unlock();

  const std::scoped_lock building(entry->building);
  if (const auto& failure = entry->failure) throw DriverError(*failure);
  try {
    if (!entry->program) entry->program = build(context, device, recipe);
  } catch (const DriverError& error) {
    if (error.status() == CL_BUILD_PROGRAM_FAILURE) entry->failure = error;
    throw;
  }
  require(clRetainProgram(entry->program.get()), "retaining the program");
  return OwnedProgram(entry->program.get());
}

void Programs::prepare(cl_device_id device, const ResultTable* previous, const ResultTable& next,
                       const std::stop_token& stop) {
  const Kernel& kernel = next.kernel();
  std::map<cl_context, std::shared_ptr<Entry>> in_use;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& entry : entries_) {
      if (entry->device == device && entry->recipe.name == kernel.manifest.name)
        in_use.emplace(entry->context.get(), entry);
    }
  }
  if (in_use.empty()) return;
  auto wanted = served_by(next);
  if (previous != nullptr && previous->kernel().version == kernel.version) {
    for (const auto& program : served_by(*previous)) wanted.erase(program);
  }
  for (const auto& [context, entry] : in_use) {
    // Where the daemon withholds the source, the app has brought it.
    const ndtune_source used(entry->recipe.source.c_str(), kernel.manifest.options.c_str());
    const auto source = kernel.source.empty() ? used.source_of(kernel) : kernel.source;
    if (!source) continue;
    for (std::size_t count = 0; const auto& [id, options] : wanted) {
      if (stop.stop_requested() || ++count > kMostPrepared) break;
      const VariantSources::Code code = next.variants().code(id, *source);
      if (!code && id != kOwnSource) continue;
      try {
        get(context, device, {kernel.manifest.name, *source, options, code ? *code : ""});
      } catch (const DriverError&) {
        // The launch that needs it will fall back.
      }
    }
  }
}

}  // namespace ndtune::client
