#pragma once

#include "guest/dispatcher.h"
#include "guest/limits.h"
#include "guest/users.h"

namespace sandlot::guest {

// The sandbox as a whole: who it is, what it uses, and its disk.
class Machine {
 public:
  explicit Machine(Fd disk);

  const Limits& limits() const { return limits_; }
  const link::Identity& identity() const { return identity_; }
  // Empty means the default user.
  User user(const Accounts& accounts, std::string_view name) const;
  // Where an empty path or cwd leads.
  std::string workdir(const User& user) const;

  void identify(link::IdentifyRequest request);
  // Variables beneath those of this identity and of later ones.
  void addDefaults(const link::Environment& defaults);
  link::Usage usage() const;
  // Leaves the disk as if it had been unmounted. It blocks.
  void sealDisk() const;

 private:
  void rename(const std::string& hostname);

  Fd disk_;
  Limits limits_;
  link::Identity identity_;
  link::Environment defaults_;
  Fd random_;
  Fd hosts_;
  Fd hostname_;
};

timespec toTimespec(Time time);

void serveMachine(Dispatcher& dispatcher, Machine& machine);

}  // namespace sandlot::guest
