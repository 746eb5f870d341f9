#pragma once

#include "cli/discovery.h"

// The file that `sandlot admin login` leaves for later commands. Everything blocks.
namespace sandlot::cli {

// Its token is the address's apiKey.
std::optional<ServerAddress> loadLogin();
void saveLogin(const ServerAddress& login);
void forgetLogin();

}  // namespace sandlot::cli
