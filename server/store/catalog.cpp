#include "server/store/catalog.h"

#include <algorithm>

#include "server/store/device_rows.h"
#include "tuner/base/error.h"
#include "tuner/model/device_model.h"

namespace ndtune {
namespace {

/// A parsed manifest takes about this many times the memory of its text.
constexpr std::size_t kParsedBytesPerByte = 24;
/// Parts of the memory budget. They are close, so that each eviction holds lookups up only briefly.
constexpr double kEvictFrom = 0.98;
constexpr double kEvictDownTo = 0.96;

std::vector<Device> stored_models(Database& database) {
  try {
    if (has_split_models(database.read(load_devices))) database.write(join_split_models);
  } catch (const Unwritable&) {
    // Each id still has its own results, and the next start tries again.
  }
  return database.read(load_devices);
}

/// Two boards with one name may bring the same id from older states.
Device under_id_among(const std::vector<Device>& known, const Device& device) {
  if (const Device* stored = find_model(known, device)) return unite(device, *stored, stored->id);
  const bool taken = std::ranges::count(known, device.id, &Device::id) > 0;
  return unite(device, device, taken ? device_id(device) : device.id);
}

}  // namespace

std::vector<Device> Catalog::Devices::all() const {
  std::vector<Device> devices = present;
  devices.insert(devices.end(), absent.begin(), absent.end());
  return devices;
}

Catalog::Loaded::Loaded(std::shared_ptr<const Kernel> of, MemoryBudget& budget)
    : kernel(std::move(of)), share(budget) {
  share.add(kernel->source.size() + kParsedBytesPerByte * dump_json(kernel->document).size());
}

Catalog::Catalog(Database& database, std::size_t memory)
    : database_(database),
      budget_(memory),
      devices_(std::make_shared<Devices>(Devices{{}, stored_models(database)})) {
  for (Registration& registration : database.read(load_registrations)) {
    Entry& added = entries_[registration.name];
    added.registration = std::move(registration);
    added.order = ++changes_;
  }
}

void Catalog::set_present(const std::vector<Device>& devices) {
  const std::scoped_lock ordered(change_mutex_);
  Devices next{{}, database_.read(load_devices)};
  for (const Device& listed : devices) {
    const Device device = under_id_among(next.all(), listed);
    if (std::ranges::find(next.present, device.id, &Device::id) != next.present.end()) continue;
    if (std::ranges::find(next.absent, device) == next.absent.end()) {
      try {
        database_.write([&](Sql& sql) { save_device(sql, device); }, Durability::buffered);
      } catch (const Unwritable&) {
        // It can still be looked up, and the next listing tries again.
      }
    }
    std::erase_if(next.absent, [&](const Device& known) { return known.id == device.id; });
    next.present.push_back(device);
  }
  const std::scoped_lock lock(mutex_);
  if (next.present == devices_->present) return;
  devices_ = std::make_shared<Devices>(std::move(next));
  for (auto& [name, known] : entries_) known.loaded.reset();
  ++changes_;
}

std::string Catalog::add_absent(const Device& described, bool replace) {
  const std::scoped_lock ordered(change_mutex_);
  Devices next = *devices();
  Device device = under_id_among(next.all(), described);
  const auto present = std::ranges::find(next.present, device.id, &Device::id);
  auto held = present;
  if (present == next.present.end()) {
    held = std::ranges::lower_bound(next.absent, device.id, {}, &Device::id);
    if (held == next.absent.end() || held->id != device.id) held = next.absent.emplace(held);
  }
  if (present != next.present.end() || (!replace && !held->id.empty()))
    device = unite(*held, described, device.id);
  if (*held == device) return device.id;
  database_.write([&](Sql& sql) { save_device(sql, device); });
  *held = device;
  const std::scoped_lock lock(mutex_);
  devices_ = std::make_shared<Devices>(std::move(next));
  for (auto& [name, known] : entries_) {
    if (known.loaded) known.loaded->tables.erase(device.id);
  }
  ++changes_;
  return device.id;
}

Device Catalog::as_stored(const Device& device) const {
  const auto known = devices();
  if (std::ranges::count(known->present, device) + std::ranges::count(known->absent, device) > 0)
    return device;
  return under_id_among(known->all(), device);
}

std::shared_ptr<const Catalog::Devices> Catalog::devices() const {
  const std::shared_lock lock(mutex_);
  return devices_;
}

const Device& Catalog::select_device(std::string_view selector) const {
  for (const Device& device : devices_->absent) {
    if (device.id == selector) return device;
  }
  for (const auto* list : {&devices_->present, &devices_->absent}) {
    if (const Device* found = match_device(*list, selector)) return *found;
  }
  if (devices_->present.empty() && devices_->absent.empty()) {
    fail(Fault::not_found,
         "there is no OpenCL device; install a driver, such as pocl-opencl-icd for the CPU");
  }
  fail(Fault::not_found, "no device fits {}; name one of: {}", quote(selector),
       list_devices(devices_->present.empty() ? devices_->absent : devices_->present));
}

Device Catalog::device(std::string_view selector) const {
  const std::shared_lock lock(mutex_);
  return select_device(selector);
}

std::optional<Device> Catalog::device_with_id(std::string_view id) const {
  const auto known = devices();
  for (const bool exactly : {true, false}) {
    for (const auto* list : {&known->present, &known->absent}) {
      for (const Device& device : *list) {
        if (exactly ? device.id == id : known_as(device, id).has_value()) return device;
      }
    }
  }
  return std::nullopt;
}

bool Catalog::add(const KernelPackage& package, Origin origin, bool replace) {
  const Kernel& kernel = package.kernel;
  if (kernel.manifest.captured) origin = Origin::captured;
  const std::scoped_lock ordered(change_mutex_);
  // Only holders of `change_mutex_` alter registrations, so they can be read here.
  const auto known = entries_.find(kernel.manifest.name);
  const Registration* old = known == entries_.end() ? nullptr : &known->second.registration;
  if (old != nullptr && origin == Origin::bundled && old->origin != Origin::bundled) return false;
  if (old != nullptr && !replace) return false;
  const bool fresh = old == nullptr || old->version != kernel.version;
  const auto described_otherwise = [&] {
    const auto stored = this->kernel(kernel.manifest.name);
    return stored->document != kernel.document || stored->unrewritten != kernel.unrewritten ||
           (!kernel.provenance.version.empty() && stored->provenance != kernel.provenance);
  };
  // An import may have brought this version without its data.
  if (fresh || old->origin != origin || !package.data.empty() || described_otherwise()) {
    // A bundled kernel is registered again at each start, so losing it would cost nothing.
    database_.write([&](Sql& sql) { save_kernel(sql, package, origin); },
                    origin == Origin::bundled ? Durability::buffered : Durability::synced);
    const std::scoped_lock lock(mutex_);
    const std::size_t order = old != nullptr ? known->second.order : changes_ + 1;
    entries_[kernel.manifest.name] = {
        {kernel.manifest.name, kernel.version, origin},
        std::make_unique<Loaded>(std::make_shared<Kernel>(kernel), budget_),
        order,
        ++changes_};
  }
  make_room();
  return fresh;
}

void Catalog::remove(const std::string& name) {
  const std::scoped_lock ordered(change_mutex_);
  std::ignore = entry(name);
  database_.write([&](Sql& sql) { forget_kernel(sql, name); });
  const std::scoped_lock lock(mutex_);
  entries_.erase(name);
  ++changes_;
}

int Catalog::erase_captured() {
  const std::scoped_lock ordered(change_mutex_);
  int erased = 0;
  database_.write([&](Sql& sql) { erased = erase_captured_versions(sql); });
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_,
                  [](const auto& e) { return e.second.registration.origin == Origin::captured; });
    ++changes_;
  }
  database_.scrub();
  return erased;
}

std::vector<Registration> Catalog::registrations() const {
  const std::shared_lock lock(mutex_);
  std::map<std::size_t, const Registration*> ordered;
  for (const auto& [name, known] : entries_) ordered[known.order] = &known.registration;
  std::vector<Registration> list;
  list.reserve(ordered.size());
  for (const auto& [order, registration] : ordered) list.push_back(*registration);
  return list;
}

bool Catalog::is_current(const Kernel& kernel) const {
  const std::shared_lock lock(mutex_);
  const auto found = entries_.find(kernel.manifest.name);
  return found != entries_.end() && found->second.registration.version == kernel.version;
}

bool Catalog::is_current_version(const std::string& version) const {
  const std::shared_lock lock(mutex_);
  return std::ranges::any_of(
      entries_, [&](const auto& entry) { return entry.second.registration.version == version; });
}

Catalog::Entry& Catalog::entry(const std::string& name) {
  const auto found = entries_.find(name);
  if (found != entries_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& known : entries_) names.push_back(known.first);
  fail(Fault::not_found, "no kernel is registered as {}; {}", quote(name),
       names.empty() ? "register one with `ndtune tune MANIFEST`" : suggest(name, names));
}

std::shared_ptr<const Kernel> Catalog::version(const std::string& version) {
  return std::make_shared<Kernel>(
      database_.read([&](Sql& sql) { return load_kernel(sql, version); }));
}

std::shared_ptr<const Kernel> Catalog::kernel(const std::string& name) {
  std::shared_lock reading(mutex_);
  const Entry& known = entry(name);
  if (known.loaded) return known.loaded->kernel;
  const std::string wanted = known.registration.version;
  const std::uint64_t seen = known.changed;
  reading.unlock();

  make_room();
  auto loaded = std::make_unique<Loaded>(version(wanted), budget_);
  const std::scoped_lock lock(mutex_);
  Entry& latest = entry(name);
  if (!latest.loaded && latest.changed == seen) latest.loaded = std::move(loaded);
  return (latest.loaded ? latest.loaded : loaded)->kernel;
}

std::shared_ptr<const ResultTable> Catalog::table(const std::string& name,
                                                  std::string_view selector) {
  std::shared_lock reading(mutex_);
  const Entry& known = entry(name);
  const Device& selected = select_device(selector);
  if (Loaded* loaded = known.loaded.get()) {
    if (!loaded->used.load(std::memory_order_relaxed)) loaded->used = true;
    if (const auto found = loaded->tables.find(selected.id); found != loaded->tables.end())
      return found->second;
  }
  const Device device = selected;
  reading.unlock();
  make_room();
  return load_table(kernel(name), device);
}

std::shared_ptr<const ResultTable> Catalog::table(const std::shared_ptr<const Kernel>& kernel,
                                                  const Device& described) {
  const Device device = as_stored(described);
  if (is_current(*kernel)) {
    auto current = table(kernel->manifest.name, device.id);
    if (current->kernel().version == kernel->version && current->device() == device) return current;
  }
  return open_table(database_, budget_, kernel, device);
}

std::shared_ptr<const ResultTable> Catalog::load_table(const std::shared_ptr<const Kernel>& kernel,
                                                       const Device& device) {
  std::shared_lock reading(mutex_);
  const std::uint64_t seen = entry(kernel->manifest.name).changed;
  reading.unlock();
  auto table = open_table(database_, budget_, kernel, device);

  std::shared_ptr<const ResultTable> replaced;  // a large one takes a while to free
  const std::scoped_lock lock(mutex_);
  const Entry& latest = entry(kernel->manifest.name);
  if (latest.changed == seen && latest.loaded && latest.loaded->kernel == kernel &&
      select_device(device.id) == device)
    replaced = std::exchange(latest.loaded->tables[device.id], table);
  return table;
}

void Catalog::change_results(const Subject& subject, const std::function<void(Sql&)>& work) {
  database_.write(work);
  reload(subject);
}

void Catalog::reload(const Subject& subject) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(subject.kernel.manifest.name);
  if (found == entries_.end()) return;
  found->second.changed = ++changes_;
  Loaded* loaded = found->second.loaded.get();
  if (loaded == nullptr || !loaded->tables.contains(subject.device)) return;
  const auto old = loaded->tables.at(subject.device);
  const auto kernel = loaded->kernel;
  const bool in_use = loaded->used.exchange(false);
  lock.unlock();

  // Lookups go on with the old table while the writer makes the new one, and never wait for that.
  try {
    if (in_use) load_table(kernel, old->device());
  } catch (const std::exception&) {
    // The next lookup meets the same error, and reports it.
  }
  lock.lock();
  if (const auto latest = entries_.find(subject.kernel.manifest.name);
      latest != entries_.end() && latest->second.loaded)
    std::erase_if(latest->second.loaded->tables,
                  [&](const auto& table) { return table.second == old; });
  lock.unlock();
}

void Catalog::make_room() {
  if (budget_.use() < kEvictFrom) return;
  const std::scoped_lock lock(mutex_);
  auto next = entries_.upper_bound(hand_);
  for (std::size_t left = entries_.size(); left > 0 && budget_.use() > kEvictDownTo;
       --left, ++next) {
    if (next == entries_.end()) next = entries_.begin();
    hand_ = next->first;
    auto& loaded = next->second.loaded;
    if (loaded && !loaded->used.exchange(false)) loaded.reset();
  }
}

}  // namespace ndtune
