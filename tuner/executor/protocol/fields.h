#pragma once

// The members of each message, under their names on the wire. Writing and reading both follow this
// one list: `io(name, member)` does either. Only wire.cpp includes it.

#include <type_traits>

#include "tuner/executor/protocol/messages.h"

namespace ndtune::protocol {

template <typename Message>
  requires std::is_empty_v<Message>
void fields(auto& /*io*/, Message& /*message*/) {}

void fields(auto& io, DataSet& data) {
  io("kind", data.kind)("number", data.number)("exact", data.exact);
}

void fields(auto& io, Finding& finding) { io("kind", finding.kind)("detail", finding.detail); }

void fields(auto& io, DeviceChoice& choice) { io("index", choice.index)("cache", choice.cache); }

void fields(auto& io, ListedDevice& listed) {
  io("device", listed.device)("index", listed.index)("physical", listed.physical);
}

void fields(auto& io, ProbeMacros& request) {
  io("device", request.device)("options", request.options)("names", request.names);
}

void fields(auto& io, Open& request) { io("device", request.device)("package", request.package); }

void fields(auto& io, Load& request) { io("package", request.package); }

void fields(auto& io, Build& request) {
  io("size", request.size)("config", request.config)("form", request.form);
}

void fields(auto& io, Establish& request) {
  io("size", request.size)("reference", request.reference);
  io("data", request.data)("limit", request.limit);
}

void fields(auto& io, PoisonOutputs& request) { io("limit", request.limit); }

void fields(auto& io, Repeat& request) { io("limit", request.limit); }

void fields(auto& io, Check& request) {
  io("config", request.config)("form", request.form)("limit", request.limit);
}

void fields(auto& io, Time& request) { io("configs", request.configs)("rounds", request.rounds); }

void fields(auto& io, Simulate& request) {
  io("size", request.size)("config", request.config)("data", request.data);
  io("device", request.device)("limit", request.limit);
  io("scrutiny", request.scrutiny)("optimised", request.optimised);
}

void fields(auto& io, Fault& reply) { io("fault", reply.detail)("accident", reply.accident); }

void fields(auto& io, Verdict& reply) {
  io("outcome", reply.outcome)("detail", reply.detail)("tainted", reply.tainted);
  io("time_us", reply.time_us)("own_local_bytes", reply.own_local_bytes)("cause", reply.cause);
}

void fields(auto& io, LoaderPath& reply) { io("path", reply.path); }

void fields(auto& io, DeviceList& reply) {
  io("devices", reply.devices)("problems", reply.problems);
}

void fields(auto& io, OpenedDevice& reply) {
  io("device", reply.device)("watchdog", reply.watchdog);
}

void fields(auto& io, Samples& reply) {
  fields(io, static_cast<Verdict&>(reply));
  io("microseconds", reply.microseconds);
}

void fields(auto& io, SimulationReport& reply) {
  fields(io, static_cast<Verdict&>(reply));
  io("complete", reply.complete)("findings", reply.findings);
}

void fields(auto& io, MacroValues& reply) {
  fields(io, static_cast<Verdict&>(reply));
  io("defined", reply.defined);
}

}  // namespace ndtune::protocol
