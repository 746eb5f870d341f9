#pragma once

#include "node/builder/job.h"

namespace sandlot::image {
class Images;
}

namespace sandlot::control {

class Templates;
class Uploads;

// Finds what one build starts from and copies, among what its organization may use.
struct Origins {
  image::Images& images;
  Templates& templates;
  Uploads& uploads;
  std::string organizationId;
  node::BuildLog& log;
  std::stop_token stop;

  Task<node::BuildOrigin> obtain(image::Origin origin) const;
  Task<fs::path> findUpload(std::string key) const;

 private:
  Task<node::BuildOrigin> fromTemplate(std::string reference) const;
};

}  // namespace sandlot::control
