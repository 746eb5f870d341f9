#pragma once

#include "api/routes.h"
#include "control/tenancy/principal.h"

namespace sandlot::api {

// One request to the management listener, in either API: who makes it, whether they may, and what
// the audit log says of it.
class Visit {
 public:
  Visit(const Services& services, http::Exchange& exchange)
      : services_(services), exchange_(exchange) {}

  // Throws unless the key opens the surface and its organization is within its rate limit.
  Task<> authenticate(std::string key, store::Surface surface);
  // The request's route, if it has one. Name it before anything can refuse it.
  void follow(const Route& route, const std::map<std::string, std::string>& parameters);
  // Throws unless the authenticated key may use the route.
  control::Caller authorize() const;
  const control::Principal& principal() const { return principal_.value(); }

  // For handlers: the organization that it concerns, if that need not be the caller's.
  void concerns(std::string organizationId) { organizationId_ = std::move(organizationId); }
  // For a login, which brings no key. A try at an unknown account has no user.
  void isLogin(std::optional<store::User> user);
  void isLogin(control::Principal principal) { principal_ = std::move(principal); }

  void fail(const Error& error) { failure_ = error; }
  // Just before the reply is sent.
  void finish(const Reply& reply, const std::string& requestId);

 private:
  bool belongsInAuditLog() const;

  const Services& services_;
  http::Exchange& exchange_;
  const Route* route_ = nullptr;
  std::map<std::string, std::string> parameters_;
  std::optional<control::Principal> principal_;
  std::optional<store::User> loginUser_;
  bool isLogin_ = false;
  std::string organizationId_;
  std::optional<Error> failure_;
};

}  // namespace sandlot::api
