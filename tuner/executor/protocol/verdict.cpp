#include "tuner/executor/protocol/verdict.h"

namespace ndtune {

Json write_verdict(const Verdict& verdict) {
  return {{"outcome", verdict.outcome},
          {"detail", verdict.detail},
          {"tainted", verdict.tainted},
          {"time_us", verdict.time_us},
          {"own_local_bytes", verdict.own_local_bytes},
          {"cause", verdict.cause}};
}

Verdict read_verdict(const Json& json) {
  return {.outcome = json.at("outcome"),
          .detail = json.at("detail"),
          .tainted = json.at("tainted"),
          .time_us = json.at("time_us"),
          .own_local_bytes = json.at("own_local_bytes"),
          .cause = json.at("cause")};
}

}  // namespace ndtune
