#pragma once

#include <memory>
#include <string>

#include "http/server.h"

namespace sandlot::api::dashboard {

// Where a browser finds terminals and previews. It is filled in once the listeners have ports.
struct Site {
  std::string dataUrl;
  std::string domain;  // As in Services.
  // Whatever name a browser has for the management listener also leads to the data plane.
  bool sharesHost = false;
};

// Serves the dashboard's files under /ui/, and passes all other requests on.
http::Handler withPages(std::shared_ptr<const Site> site, http::Handler management);

}  // namespace sandlot::api::dashboard
