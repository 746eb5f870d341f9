#pragma once

#include "node/builder/job.h"

namespace sandlot::node {

struct Host;

// Runs builds on this machine.
class Builder {
 public:
  // `workFolder` is the one that BaseSnapshots sweeps, which so ends what a crash left of builds.
  Builder(Host& host, fs::path workFolder) : host_(&host), workFolder_(std::move(workFolder)) {}
  // That of a gateway, which refuses every build.
  Builder() = default;

  // The release has its base snapshot. However this ends, no VM of the build is left. A failure has
  // the detail `step`.
  Task<image::Release> build(BuildJob job);

 private:
  Host* host_ = nullptr;
  fs::path workFolder_;
};

}  // namespace sandlot::node
