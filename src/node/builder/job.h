#pragma once

#include <functional>
#include <stop_token>

#include "image/build_plan.h"
#include "image/release.h"
#include "node/builder/build_log.h"

namespace sandlot::egress {
struct Policy;
}

namespace sandlot::node {

// What a stage starts from. An image fills in the layers, user, workdir, environment and size.
struct BuildOrigin {
  image::Release release;
  bool isTemplate = false;
};

struct BuildJob {
  std::string organizationId;
  std::string name;
  image::BuildPlan plan;
  json::object network;  // The record that `policy` was compiled from.
  std::shared_ptr<const egress::Policy> policy;
  uint64_t diskBytes = 0;  // What the steps of one stage may write.
  // For an image, an archive or a template.
  std::function<Task<BuildOrigin>(const image::Origin&)> obtainOrigin;
  // Throws if there is none by that key.
  std::function<Task<fs::path>(const std::string& key)> findUpload;
  std::stop_token stop;
  std::shared_ptr<BuildLog> log;
};

// The same failure, as that of one step. Its id becomes the detail `step`.
Error failureOfStep(const Error& error, std::string_view id, std::string_view title);

}  // namespace sandlot::node
