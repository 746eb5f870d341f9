#pragma once

#include "api/api.h"
#include "api/gateway/recent.h"
#include "api/gateway/subject.h"

namespace sandlot::api::gateway {

// Where a request is to go.
struct Place {
  std::string nodeId;
  std::string url;
  int64_t epoch = 0;
  bool isLost = false;

  bool operator==(const Place&) const = default;
};

// Finds the sandbox that a request is about, and its node. It remembers what it has found.
class Directory {
 public:
  explicit Directory(const Services& services);

  // Empty if there is none.
  Task<std::string> sandboxOf(const Subject& subject, const http::Exchange& exchange);
  // Only a hint, which costs no query.
  std::optional<Place> lastPlaceOf(const std::string& sandboxId) { return places_.find(sandboxId); }
  // Empty if the sandbox is unknown or deleted.
  Task<std::optional<Place>> locate(std::string sandboxId);

 private:
  Task<std::string> readSandboxOf(const Subject& subject);
  Task<std::string> signerOf(const http::Exchange& exchange);

  const Services& services_;
  store::Database& database_;
  Recent<Place> places_;
  Recent<std::string> sandboxIds_;  // By the id of an operation or a session.
  Mutex searching_;
  size_t searchers_ = 0;
};

}  // namespace sandlot::api::gateway
