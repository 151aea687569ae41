#pragma once

// What the parts of the T1 reader share.

#include <functional>

#include "tuner/exchange/python.h"
#include "tuner/model/kernel.h"

namespace ndtune {

struct T1Context {
  FileReader read;
  PythonScope scope = {};
  Json manifest = Json::object();
  std::vector<std::string> problems = {};
  std::vector<std::string> notes = {};

  /// Adds the InputError of `work` to the problems, so that one message can name them all.
  void attempt(const std::function<void()>& work);
  /// A number, or Python that gives one. Throws InputError.
  [[nodiscard]] Term integer(const Field& field) const;
};

/// Calls `work`, and names the field in its InputError.
void about(const Field& field, const std::function<void()>& work);

/// Sets the manifest's `args`, and their `files`, from the KernelSpecification.
void read_t1_arguments(const Field& specification, T1Context& context);

/// The first values of the params, in their order, that make a legal launch on a usual device.
/// Throws InputError if it finds none.
Config first_legal_config(const Manifest& manifest);

}  // namespace ndtune
