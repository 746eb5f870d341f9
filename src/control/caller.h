#pragma once

#include <string>

namespace sandlot::control {

// Who makes a request. Everything that they name is looked up within their organization.
struct Caller {
  std::string organizationId;
  std::string userId;     // Empty if the key may only read what the request is about.
  bool operates = false;  // An administrator of the managing organization.
};

}  // namespace sandlot::control
