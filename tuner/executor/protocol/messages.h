#pragma once

// What the supervisor asks of a worker, and what comes back. Each request names the type of its
// reply. A reply that is a Verdict has its other members only if the outcome is ok.

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tuner/executor/protocol/data_set.h"
#include "tuner/executor/protocol/finding.h"
#include "tuner/executor/protocol/verdict.h"
#include "tuner/model/device.h"
#include "tuner/model/kernel.h"

namespace ndtune::protocol {

struct LoaderPath {
  std::string path;
};

struct ListedDevice {
  Device device;
  std::size_t index = 0;  ///< among the driver's devices
  std::string physical;   ///< equal for devices that share hardware
};

struct DeviceList {
  std::vector<ListedDevice> devices;
  std::vector<std::string> problems;  ///< with platforms and devices that did not answer
};

struct OpenedDevice {
  Device device;
  bool watchdog = false;  ///< the system may reset the device over a long launch
};

struct Samples : Verdict {
  std::vector<std::vector<double>> microseconds = {};  ///< per configuration and round
};

/// It is `tainted` if the simulation is still going on.
struct SimulationReport : Verdict {
  bool complete = false;
  std::vector<Finding> findings = {};  ///< the gravest first
};

struct MacroValues : Verdict {
  std::map<std::string, std::string> defined = {};  ///< each name's expansion
};

/// May replace any reply. The worker could not do what was asked, and no kernel is to blame.
struct Fault {
  std::string detail;
  bool accident = false;  ///< the host was short of something, so another attempt may succeed
};

using Reply = std::variant<Fault, Verdict, LoaderPath, DeviceList, OpenedDevice, Samples,
                           SimulationReport, MacroValues>;

/// A worker opens a context for the first device that it is given, and keeps it for life.
struct DeviceChoice {
  std::size_t index = 0;
  std::filesystem::path cache;  ///< the folder of program binaries that workers share
};

using Package = std::shared_ptr<const KernelPackage>;

/// Refers to a package, whose data may be large, without copying it. The package must last until
/// the worker is unloaded or dead.
inline Package borrow(const KernelPackage& package) { return {Package(), &package}; }

/// How a program is built.
enum class Form : std::uint8_t {
  plain,
  mirrored,  ///< with groups and items numbered backwards
};

/// Asks which OpenCL loader the worker uses.
struct FindLoader {
  using Reply = LoaderPath;
};

/// Lists the devices of the worker's driver.
struct Enumerate {
  using Reply = DeviceList;
};

/// Asks the device's compiler which of `names` are macros under `options`. It needs no kernel.
struct ProbeMacros {
  using Reply = MacroValues;
  DeviceChoice device;
  std::string options;
  std::vector<std::string> names;
};

/// Opens a device, and loads the kernel that later sizes and configurations belong to.
struct Open {
  using Reply = OpenedDevice;
  DeviceChoice device;
  Package package;
};

/// Loads a kernel without opening a device, for `Simulate`.
struct Load {
  using Reply = Verdict;
  Package package;
};

/// Frees the kernel, its programs and its buffers. The context stays open.
struct Unload {
  using Reply = Verdict;
};

/// Builds ndtune's own kernels, which fill and compare buffers.
struct WarmUp {
  using Reply = Verdict;
};

struct Build {
  using Reply = Verdict;
  Size size;
  Config config;
  Form form = Form::plain;
};

/// Fills the buffers and launches the reference, whose output the requests below compare with.
/// In all of them, `limit` applies to each launch.
struct Establish {
  using Reply = Verdict;
  Size size;
  Config reference;
  DataSet data;
  Seconds limit{0};
};

/// Starts each output with wrong values, so that an element that a launch leaves unwritten shows.
struct PoisonOutputs {
  using Reply = Verdict;
  Seconds limit{0};
};

/// Checks the reference against itself, with other values beside its buffers.
struct Repeat {
  using Reply = Verdict;
  Seconds limit{0};
};

/// Launches a configuration once, and compares its output with the reference's.
struct Check {
  using Reply = Verdict;
  Config config;
  Form form = Form::plain;
  Seconds limit{0};
};

/// Times configurations in interleaved rounds, without checking them.
struct Time {
  using Reply = Samples;
  std::vector<Config> configs;
  std::size_t rounds = 1;
};

/// Runs a launch under Oclgrind, which must be the worker's driver.
struct Simulate {
  using Reply = SimulationReport;
  Size size;
  Config config;
  DataSet data;
  Device device;  ///< the real one, whose limits apply
  Seconds limit{0};
  Scrutiny scrutiny = Scrutiny::bounds;
  bool optimised = false;
};

using Request = std::variant<FindLoader, Enumerate, ProbeMacros, Open, Load, Unload, WarmUp, Build,
                             Establish, PoisonOutputs, Repeat, Check, Time, Simulate>;

}  // namespace ndtune::protocol
