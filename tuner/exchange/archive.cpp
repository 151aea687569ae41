#include "tuner/exchange/archive.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/compiler/compiler.h"
#include "tuner/compiler/package.h"
#include "tuner/lookup/export.h"
#include "tuner/model/declared_package.h"
#include "tuner/model/device_model.h"
#include "tuner/model/launch.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

constexpr std::size_t kMostTrials = 4096;

std::string missing_data(const Manifest& manifest,
                         const std::function<bool(const std::string&)>& has) {
  std::vector<Arg> args = manifest.args;
  for (const std::vector<Arg>& dataset : manifest.datasets)
    args.insert(args.end(), dataset.begin(), dataset.end());
  for (const BufferArg* arg : args_of<BufferArg>(args)) {
    for (const std::string& name : {arg->fill.file, arg->expect}) {
      if (!name.empty() && !has(name)) return name;
    }
  }
  return {};
}

/// Works the version out again, where there is enough to do so. Release 0.1.0 wrote no data files.
KernelPackage read_described(const Field& field) {
  KernelPackage package{read_kernel(field), {}};
  const Kernel& kernel = package.kernel;
  if (kernel.source.empty()) return package;
  if (program_hash(kernel.source, kernel.manifest.options) != kernel.source_hash ||
      compiler::self_contained(kernel.source, kernel.source_name, {}, {}).source != kernel.source) {
    field.reject("the source is not the one that was tuned");
  }
  const auto files = field.find("files");
  if (!files && !missing_data(kernel.manifest, [](const std::string&) { return false; }).empty())
    return package;
  Json manifest = inline_manifest(kernel, {});
  if (files) {
    for (const auto& [name, file] : files->members()) manifest["files"][name] = file.json();
  }
  KernelPackage whole = read_declared(Field(manifest, "the kernel " + kernel.manifest.name));
  if (whole.kernel.version != kernel.version)
    field.reject("the manifest or its data is not the one that was tuned");
  // Stored configurations name their programs by the params that were compiled then.
  whole.kernel.manifest.params = kernel.manifest.params;
  analyse_stored(whole.kernel);
  return whole;
}

Record read_record(const Field& field, const Device& device, const Manifest& manifest) {
  Record record{device, read_result(field, manifest)};
  if (const auto trials = field.find("trials")) record.trials = read_trials(*trials, manifest);
  const auto history = field.find("history");
  for (const Field& entry : history ? history->items() : std::vector<Field>{}) {
    std::ignore = entry["cause"].choice({"tuned", "pinned", "unpinned", "rolled_back"});
    record.history.push_back({entry["cause"].text(), parse_timestamp(entry["at"].text()),
                              read_result(entry["result"], manifest), entry.flag("current")});
    if (record.history.back().result.size != record.result.size)
      entry.reject("this entry is of another size");
  }
  return record;
}

std::string objection_to(const Finalist& finalist, const Record& record, const Manifest& manifest) {
  for (std::size_t i = 0; i < manifest.params.size(); ++i) {
    const std::int64_t value = finalist.config.params[i];
    if (value != manifest.reference.params[i] &&
        std::ranges::count(manifest.params[i].values, value) == 0)
      return fmt::format("{} is not among the values of {}", value, manifest.params[i].name);
  }
  if (finalist.time_us < 0) return "its time is negative";
  // Older checks let through launches that are illegal now. Those are kept, but never served.
  if (record.result.checks < Result::kChecks) {
    std::int64_t room = record.device.limits.group_size;
    for (const std::int64_t length : finalist.config.local.value_or(Extent{1, 1, 1}))
      room /= std::max<std::int64_t>(length, 1);
    if (room > 0) return {};
  }
  std::string why;
  return plan_launch(manifest, record.device.limits, record.result.size, finalist.config,
                     finalist.own_local_bytes, &why)
             ? ""
             : why;
}

}  // namespace

JsonStream archive_stream(const std::string& origin) {
  return {.origin = origin,
          .long_members = {"kernels", "priors", "schedules"},
          .needs = {{"kernels", {"format", "format_version", "devices"}}}};
}

std::optional<Device> listed_device(const Field& head, const std::string& id) {
  const auto devices = head.find("devices");
  for (const Field& field : devices ? devices->items() : std::vector<Field>{}) {
    if (field["id"].text() != id) continue;
    Device device = read_device(field);
    if (!known_as(device, id)) field.reject("the id is not that of this model");
    return device;
  }
  return std::nullopt;
}

KernelArchive read_archive(const Field& field, const Field& head, const KnownKernels& known) {
  check_export(head);
  KernelArchive archive{read_described(field), field.text_or("origin", "")};
  Kernel& kernel = archive.package.kernel;
  if (const auto stored = known ? known(kernel.version) : nullptr) {
    if (stored->manifest.name != kernel.manifest.name)
      field["version"].reject("this is a version of another kernel");
    kernel = *stored;
  }
  archive.package.variants = VariantSources::read(field, kernel.source);
  for (const auto& [id, results] : field["results"].members()) {
    const auto device = listed_device(head, id);
    if (!device) results.reject(R"("devices" does not list this device)");
    for (const Field& result : results.items())
      archive.records.push_back(read_record(result, *device, kernel.manifest));
  }
  return archive;
}

Timestamp latest_credible_date() { return now() + std::chrono::days(1); }

std::string objection_to(const Record& record, const Manifest& manifest) {
  if (record.result.at > latest_credible_date())
    return format_timestamp(record.result.at) + " is in the future; check the clocks";
  for (const Finalist& finalist : record.result.finalists) {
    if (const std::string why = objection_to(finalist, record, manifest); !why.empty()) {
      return fmt::format("{} is illegal: {}", describe_config(finalist.config, manifest), why);
    }
  }
  return {};
}

void drop_illegal_rivals(Record& record, const Manifest& manifest) {
  const auto illegal = [&](const Finalist& finalist) {
    return !objection_to(finalist, record, manifest).empty();
  };
  Result& result = record.result;
  // Only the best variant has been compared with the winner of the own source.
  if (const Finalist* best = result.best_variant(); best != nullptr && illegal(*best)) {
    result.drop_variants();
    result.variants = {};
  }
  if (result.own_winner() == nullptr) return;
  const Config winner = result.own_winner()->config;
  std::erase_if(result.finalists, [&](const Finalist& finalist) {
    return finalist.config != winner && illegal(finalist);
  });
}

void check_records(const Field& field, const KernelArchive& archive) {
  const Manifest& manifest = archive.package.kernel.manifest;
  for (const Record& record : archive.records) {
    if (const std::string why = objection_to(record, manifest); !why.empty()) {
      field.reject(fmt::format("{} at {} on {}: {}", manifest.name,
                               format_size(record.result.size, manifest), record.device.id, why));
    }
  }
}

void require_data(const KernelPackage& package) {
  const std::string name = missing_data(package.kernel.manifest, [&](const std::string& file) {
    return package.data.contains(file);
  });
  if (name.empty()) return;
  fail(Fault::unusable,
       "{} was imported without its data file {}; register its manifest to tune it",
       package.kernel.manifest.name, quote(name));
}

bool supersedes(const Result& offered, const Result& held, const std::string& driver) {
  if (held.pinned || (!driver.empty() && held.driver == driver && offered.driver != driver))
    return false;
  if (offered.finalists.empty() && !held.finalists.empty()) return false;
  return offered.at > held.at || (offered.at == held.at && offered.pinned);
}

Json write_trials(const std::vector<Trial>& trials, const Manifest& manifest) {
  Json list = Json::array();
  for (const Trial& trial : trials) {
    Json& json = list.emplace_back(write_config(trial.config, manifest));
    json["outcome"] = outcome_name(trial.outcome);
    json["time_us"] = trial.time_us;
  }
  return list;
}

std::vector<Trial> read_trials(const Field& field, const Manifest& manifest) {
  const std::vector<std::string> outcomes(kOutcomeNames.begin(), kOutcomeNames.end());
  std::vector<Trial> trials;
  for (const Field& item : field.items(0, kMostTrials)) {
    trials.push_back({read_config(item, manifest),
                      static_cast<Outcome>(item["outcome"].choice(outcomes)),
                      item["time_us"].number()});
  }
  return trials;
}

Json empty_archive(const std::vector<Device>& devices) {
  Json document = write_export({}, false);
  std::ranges::transform(devices, std::back_inserter(document["devices"]), write_device);
  return document;
}

Batch::Batch(const KernelArchive& archive, bool with_source)
    : archive_(archive), with_source_(with_source) {}

void Batch::add(const Record& record) {
  const Manifest& manifest = archive_.package.kernel.manifest;
  if (std::ranges::count(devices_, record.device.id, &Device::id) == 0) {
    devices_.push_back(record.device);
    weight_ += 8;
  }
  Json& json = results_[record.device.id].emplace_back(write_result(record.result, manifest));
  collect_sources(record.result, archive_.package.variants, variants_);
  std::size_t configs = 2 + record.result.finalists.size() + record.trials.size();
  for (const PastResult& past : record.history) {
    json["history"].push_back({{"cause", past.cause},
                               {"at", format_timestamp(past.at)},
                               {"current", past.current},
                               {"result", write_result(past.result, manifest)}});
    collect_sources(past.result, archive_.package.variants, variants_);
    configs += 2 + past.result.finalists.size();
  }
  if (!record.trials.empty()) json["trials"] = write_trials(record.trials, manifest);
  weight_ += configs * (1 + manifest.params.size() / 8);
}

Json Batch::take() {
  const Kernel& kernel = archive_.package.kernel;
  const bool with_source = std::exchange(with_source_, false) && !kernel.source.empty();
  Json json = write_kernel(kernel, with_source);
  json.get_ref<Json::object_t&>().reserve(json.size() + 4);  // growing would copy every member
  if (!archive_.origin.empty()) json["origin"] = archive_.origin;
  if (with_source) {
    for (const auto& [name, content] : archive_.package.data)
      json["files"][name]["base64"] = to_base64(content);
  }
  std::exchange(variants_, {}).write(json, kernel.source, with_source);
  json["results"] = std::exchange(results_, Json::object());
  Json document = empty_archive(std::exchange(devices_, {}));
  document["kernels"].push_back(std::move(json));
  weight_ = 0;
  return document;
}

void in_batches(const KernelArchive& archive, bool with_source,
                const std::function<void(const Json&)>& send) {
  Batch batch(archive, with_source);
  for (const Record& record : archive.records) {
    if (batch.full()) send(batch.take());
    batch.add(record);
  }
  send(batch.take());
}

}  // namespace ndtune
