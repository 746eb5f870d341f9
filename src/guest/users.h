#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace sandlot::guest {

struct User {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home = "/";
};

// What /etc/passwd and /etc/group say. A static program cannot use the image's NSS.
class Accounts {
 public:
  Accounts(std::string passwd, std::string group)
      : passwd_(std::move(passwd)), group_(std::move(group)) {}
  static Accounts read();

  // Takes `user` or `user:group`, each a name or a number; empty is root. Throws for an unknown
  // name, with the detail field = user.
  User find(std::string_view specification) const;
  // The number, where there is no name.
  std::string userName(uid_t uid) const;
  std::string groupName(gid_t gid) const;

 private:
  std::string passwd_;
  std::string group_;
};

// An absolute path, for one that may be relative to the user's home or begin with "~".
std::string resolvePath(std::string_view path, const User& user);

}  // namespace sandlot::guest
