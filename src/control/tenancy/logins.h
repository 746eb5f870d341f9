#pragma once

#include <map>

#include "control/tenancy/principal.h"

namespace sandlot::control {

struct Credentials {
  std::string email;
  std::string organization;  // An id or a name. It may be empty.
  std::string password;
  std::string address;  // The client's.
};

// The outcome of a try at a password.
struct PasswordCheck {
  std::optional<store::User> user;  // Whose it was meant to be, if there is such a user.
  bool matches = false;
};

struct Login {
  Principal principal;
  std::string token;
};

// Passwords, and the tokens that they are exchanged for.
class Logins {
 public:
  explicit Logins(store::Database& database) : database_(database) {}

  // It costs the same, and is throttled the same (rateLimited()), whether the user exists or not.
  Task<PasswordCheck> check(Credentials credentials);
  // For a user whose password has just matched. Code::Forbidden if the organization is disabled.
  Task<Login> open(store::User user);
  Task<> end(Principal principal);
  // For store::User::passwordHash.
  Task<std::string> hash(std::string password);

 private:
  // It stays in the queue until the result is destroyed.
  std::shared_ptr<void> joinQueue(const std::string& source);

  store::Database& database_;
  // Its own threads, so that a flood of logins holds up no disk work.
  Workers hashers_{2};
  size_t queued_ = 0;
  std::map<std::string, size_t> queuedBySource_;
};

// Code::Unauthorized. It does not say which of the two was wrong.
Error wrongCredentials();

}  // namespace sandlot::control
