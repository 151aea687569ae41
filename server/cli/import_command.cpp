#include <spdlog/spdlog.h>

#include <fstream>
#include <iostream>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/session.h"
#include "server/store/importer.h"
#include "tuner/base/error.h"
#include "tuner/exchange/foreign_reader.h"
#include "tuner/lookup/export.h"

namespace ndtune {
namespace {

struct ImportArguments {
  StateOrDaemon where;
  bool json = false;
  std::string file;
  std::string kernel;
  bool replace = false;
};

/// Request bodies in a temporary file, so that all of a large input is checked before any is sent.
class Spool {
 public:
  Spool() : file_(std::tmpfile(), std::fclose) { check(file_ != nullptr); }

  void add(const Json& body) {
    const std::string text = dump_json(body);
    check(std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size());
    lengths_.push_back(text.size());
  }

  void for_each(const std::function<void(std::string)>& visit) {
    check(std::fseek(file_.get(), 0, SEEK_SET) == 0);
    for (const std::size_t length : lengths_) {
      std::string text(length, '\0');
      check(std::fread(text.data(), 1, length, file_.get()) == length);
      visit(std::move(text));
    }
  }

 private:
  static void check(bool good) {
    if (!good)
      throw std::system_error(errno, std::generic_category(), "cannot use a temporary file");
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::vector<std::size_t> lengths_;
};

/// Turns a file of any format that we know into bodies for `POST /results`.
class Reader {
 public:
  Reader(std::istream& input, const std::string& origin, const std::string& kernel)
      : origin_(origin) {
    JsonStream stream = archive_stream(origin);
    stream.long_members.insert(stream.long_members.end(), {"results", "cache"});
    stream.open_member = "cache";
    stream.on_piece = std::bind_front(&Reader::add, this);
    const Json json = stream.read(input);
    const Field head(json, origin);
    if (head.find("format")) {
      check_export(head);
      std::ignore = head["kernels"].items();
      if (!kernel.empty()) head.reject("an export names its kernels; leave --kernel out");
    } else if (head.find("cache") || head.find("results")) {
      for (const ForeignPrior& prior : foreign_.finish(head, kernel)) {
        add_alone("priors", write_prior(prior));
        if (!prior.kernel.empty()) continue;
        spdlog::warn(
            "the file names no kernel, so it will steer any whose parameters are {}; "
            "--kernel names one",
            printable(fmt::format("{}", fmt::join(prior.parameters, ", "))));
      }
    } else {
      head.reject(
          head.find("KernelSpecification")
              ? "this is a T1 problem; give it to `ndtune tune`"
              : "this is none of an ndtune export, T4 results and a Kernel Tuner cache file");
    }
  }

  Spool bodies;
  /// The kernels that come without their source, which the daemon must know already.
  Json sourceless = empty_archive();

 private:
  void add(const std::string& member, const Field& piece, const Json& head) {
    if (member == "results") {
      foreign_.add_t4_result(piece);
    } else if (member == "cache") {
      foreign_.add_cache_entry(piece);
    } else if (member == "priors") {
      add_alone(member, write_prior(read_prior(piece)));
    } else if (member == "schedules") {
      const auto device = listed_device(Field(head, origin_), read_schedule(piece).device);
      add_alone(member, piece.json(), device ? std::vector{*device} : std::vector<Device>{});
    } else {
      const KernelArchive archive = read_archive(piece, Field(head, origin_));
      check_records(piece, archive);
      in_batches(archive, true, std::bind_front(&Spool::add, &bodies));
      if (archive.package.kernel.source.empty())
        sourceless["kernels"].push_back(Batch(archive, false).take().at("kernels").at(0));
    }
  }

  void add_alone(const std::string& member, Json element, const std::vector<Device>& devices = {}) {
    Json body = empty_archive(devices);
    body[member].push_back(std::move(element));
    bodies.add(body);
  }

  const std::string& origin_;
  ForeignReader foreign_;
};

void import_command(const ImportArguments& arguments) {
  const bool piped = arguments.file == "-";
  const std::string origin = piped ? "standard input" : arguments.file;
  std::ifstream file(piped ? "" : arguments.file, std::ios::binary);
  if (!piped && (!file || std::filesystem::is_directory(arguments.file)))
    fail("cannot read {}: {}", origin, std::generic_category().message(file ? EISDIR : errno));
  Reader reader(piped ? std::cin : file, origin, arguments.kernel);

  Session session(arguments.where, false);
  ImportReport total;
  const auto send = [&](std::string body) {
    total += session.fetch(
        {"POST", "/results", {{"replace", arguments.replace ? "1" : "0"}}, std::move(body)},
        read_import_report);
  };
  send(dump_json(reader.sourceless));
  reader.bodies.for_each(send);

  for (const std::string& note : total.notes) spdlog::warn("{}", printable(note));
  if (arguments.json) {
    print_json(write_import_report(total));
    return;
  }
  fmt::print(
      "results: {} stored, {} already here, {} passed over for a newer or pinned one\n"
      "new: {} kernels, {} priors, {} schedules\n",
      total.results.stored, total.results.unchanged, total.results.kept, total.kernels,
      total.priors, total.schedules);
}

}  // namespace

void declare_import(CommandLine& line) {
  Command command = line.add("import", "Read an export, T4 results or a Kernel Tuner cache file");
  auto& arguments = command.runs(import_command);
  command.add_client_flags(arguments.where, arguments.json);
  command.add("file", arguments.file, "The file, or - for standard input").required();
  command.add("--kernel", arguments.kernel, "The kernel that a T4 or cache file is of")
      .value_name("NAME");
  command.add_switch("--replace", arguments.replace,
                     "Let the file's kernel versions and schedules replace those here");
}

}  // namespace ndtune
