#pragma once

#include <string>
#include <vector>

// Commands, to be run as root, that give an image what E2B's users expect of it.
namespace sandlot::node::build {

// `user`, bash, sudo, /code, and a /usr/local that pip and npm can write.
std::vector<std::string> e2bSetupCommand();
// Does nothing if the account exists.
std::vector<std::string> addUserCommand(const std::string& name);

}  // namespace sandlot::node::build
