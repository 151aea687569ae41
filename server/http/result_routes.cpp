#include "server/http/call.h"
#include "tuner/base/error.h"
#include "tuner/lookup/export.h"
#include "tuner/model/settings.h"

namespace ndtune::routes {
namespace {

/// The most that one reply of `GET /results` holds, since anyone may ask for it.
constexpr std::size_t kMostResults = 10'000;

/// Applies a change to one result, and replies with the answer that lookups now get.
Response change(const Call& call,
                const std::function<void(Sql&, const Subject&, const Size&)>& work) {
  const auto table = call.table();
  const Subject subject{table->kernel(), table->device().id};
  const Size size = parse_size(call.text("size"), table->kernel().manifest);
  call.service.catalog().change_results(subject, [&](Sql& sql) { work(sql, subject, size); });
  const auto changed = call.table();
  return reply(changed->write_answer(changed->answer(size)));
}

/// The client library answers lookups itself, and reports them here. It may not know the size
/// variables yet, so a size is its values in order, perhaps followed by zeros.
void note_wanted(const Call& call, const ResultTable& table) {
  constexpr std::size_t kMostWanted = 16;
  const std::string wanted = call.text("wanted");
  std::vector<std::string_view> sizes = split(wanted, '_');
  sizes.resize(std::min(sizes.size(), kMostWanted));
  for (const std::string_view text : sizes) {
    Size size;
    for (const std::string_view value : split(text, 'x'))
      size.push_back(std::max<std::int64_t>(parse_integer(value).value_or(0), 0));
    size.resize(table.kernel().manifest.size_variables.size());
    try {
      call.service.demand().note(table, table.answer(size));
    } catch (const InputError&) {
      // The client tells its own caller.
    }
  }
}

}  // namespace

Response get_results(const Call& call) {
  Catalog& catalog = call.service.catalog();
  std::vector<std::string> names{call.text("kernel")};
  if (names[0].empty()) {
    names.clear();
    for (const Registration& registration : catalog.registrations()) {
      if (registration.origin != Origin::captured) names.push_back(registration.name);
    }
  }
  std::vector<Device> devices = catalog.devices()->all();
  if (!call.text("device").empty()) devices = {catalog.device(call.text("device"))};

  std::vector<std::shared_ptr<const ResultTable>> tables;
  std::size_t weight = 0;
  for (const std::string& name : call.page_of(names)) {
    const auto kernel = catalog.kernel(name);
    call.require_right_to(*kernel);
    for (const Device& device : devices) {
      weight += 1 + tables.emplace_back(catalog.table(kernel, device))->count();
      if (weight <= kMostResults) continue;
      fail(Fault::too_large,
           "that is over {} results; name a kernel and a device, or use limit and offset, or "
           "`ndtune export`",
           kMostResults);
    }
  }
  if (tables.size() == 1 && !call.text("wanted").empty()) note_wanted(call, *tables.front());
  Json document = write_export(tables, call.has_token);
  call.use_callers_id(document);
  return call.cacheable(document);
}

Response get_history(const Call& call) {
  const auto table = call.table();
  const Manifest& manifest = table->kernel().manifest;
  const auto size = call.text("size").empty()
                        ? std::nullopt
                        : std::optional(parse_size(call.text("size"), manifest));
  Json list = Json::array();
  for (const HistoryEntry& entry : call.service.database().read([&](Sql& sql) {
         return load_history(sql, {table->kernel(), table->device().id}, size,
                             call.integer("before", INT64_MAX), call.page_size());
       })) {
    list.push_back(write_history_entry(entry, manifest));
  }
  return reply(list);
}

Response put_pin(const Call& call) {
  return change(call, [](Sql& sql, const Subject& subject, const Size& size) {
    set_pinned(sql, subject, size, true);
  });
}

Response delete_pin(const Call& call) {
  return change(call, [](Sql& sql, const Subject& subject, const Size& size) {
    set_pinned(sql, subject, size, false);
  });
}

Response post_rollback(const Call& call) {
  const auto to = call.text("to").empty() ? std::nullopt : std::optional(call.integer("to", 0));
  return change(call, [&](Sql& sql, const Subject& subject, const Size& size) {
    roll_back(sql, subject, size, to);
  });
}

}  // namespace ndtune::routes
