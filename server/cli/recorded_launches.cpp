#include "server/cli/recorded_launches.h"

#include <algorithm>
#include <set>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/base/npy.h"
#include "tuner/compiler/package.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// The folders of the launches that are whole, by their numbers.
using Folders = std::map<std::int64_t, fs::path, std::greater<>>;

Folders whole_launches(const fs::path& capture) {
  Folders folders;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(capture, missing)) {
    const auto number = parse_integer(entry.path().filename().string());
    if (number && fs::exists(entry.path() / kLaunchManifest)) folders[*number] = entry;
  }
  return folders;
}

/// The data files of several launches. Equal ones, such as an input that never changes, are one.
class Files {
 public:
  /// Reads the file that `name` names in `folder`, and gives it its name here.
  void adopt(const fs::path& folder, Json& name) {
    std::string content = read_file(folder / name.get<std::string>(), kLargestData);
    const auto same = std::ranges::find(contents, content, &DataFiles::value_type::second);
    name = same != contents.end() ? same->first : fmt::format("data{}.npy", contents.size());
    contents.try_emplace(name, std::move(content));
  }

  /// Of the files that these manifests name.
  [[nodiscard]] std::size_t bytes_for(const std::vector<Json>& launches) const {
    std::set<std::string> names;
    for (const Json& launch : launches) {
      for (const Json& arg : launch.at("args")) {
        if (arg.contains("fill")) names.insert(arg.at("fill").at("file"));
        if (arg.contains("expect")) names.insert(arg.at("expect"));
      }
    }
    std::size_t bytes = 0;
    for (const std::string& name : names) bytes += contents.at(name).size();
    return bytes;
  }

  DataFiles contents;
};

Json read_launch(const fs::path& folder, Files& files) {
  const fs::path file = folder / kLaunchManifest;
  Json launch = parse_json(read_file(file, kLargestData), file.string());
  for (Json& arg : launch.at("args")) {
    if (arg.contains("fill")) files.adopt(folder, arg["fill"]["file"]);
    if (arg.contains("expect")) files.adopt(folder, arg["expect"]);
  }
  return launch;
}

/// What the data sets of one manifest must share: the buffers' lengths, and which are the same.
Json shape_of(const Json& launch) {
  Json shape = Json::array({launch.at("stages")});
  for (const Json& arg : launch.at("args")) shape.push_back(arg.value("count", Json()));
  return shape;
}

/// Whether it changed a buffer, to something other than zeros.
bool shows_its_work(const Json& launch, const Files& files) {
  return std::ranges::any_of(launch.at("args"), [&](const Json& arg) {
    if (!arg.contains("expect")) return false;
    const std::string name = arg.at("expect");
    const auto type = ElementType::parse(arg.at("type").get<std::string>());
    return npy_data(files.contents.at(name), name, type.value_or(ElementType{}))
               .find_first_not_of('\0') != std::string_view::npos;
  });
}

Json dataset_of(const Json& launch) {
  Json dataset = Json::object();
  for (const Json& arg : launch.at("args")) {
    Json& entry = dataset[arg.at("name").get<std::string>()];
    for (const char* key : {"value", "fill", "expect"}) {
      if (arg.contains(key)) entry[key] = arg.at(key);
    }
  }
  return dataset;
}

}  // namespace

bool is_recorded(const RunFolder& folder, const Recorded& site) {
  const Folders folders = whole_launches(folder.capture(site.name));
  return !folders.empty() && (site.launches == 1 || folders.begin()->first > 0);
}

KernelPackage package_of(const RunFolder& folder, const Recorded& site) {
  Files files;
  std::vector<Json> launches;  // the latest first
  for (const auto& [number, path] : whole_launches(folder.capture(site.name))) {
    Json launch = read_launch(path, files);
    if (std::ranges::find(launches, launch) == launches.end())
      launches.push_back(std::move(launch));
  }
  const auto main =
      std::ranges::find_if(launches, [&](const Json& l) { return shows_its_work(l, files); });
  if (main == launches.end())
    fail(
        "its recorded launches wrote nothing but zeros, or nothing new, so they cannot verify "
        "another");

  Json manifest = *main;
  std::vector<Json> used{manifest};
  for (const Json& launch : launches) {
    if (&launch == &*main || shape_of(launch) != shape_of(*main)) continue;
    used.push_back(launch);
    if (files.bytes_for(used) > kLargestData) {
      used.pop_back();
    } else {
      manifest["datasets"].push_back(dataset_of(launch));
    }
  }
  return read_package(Field(manifest, "the recording"), [&](const fs::path& name) {
    const auto file = files.contents.find(name);
    return file == files.contents.end() ? std::nullopt : std::optional(file->second);
  });
}

}  // namespace ndtune
