#pragma once

#include "guest/dispatcher.h"
#include "guest/net/attempts.h"

namespace sandlot::guest::net {

std::unique_ptr<Responder> carryConnection(Attempts& attempts, uint64_t id, Action wake);
std::unique_ptr<Responder> carryDatagrams(const Sockets& sockets, const Action& wake);

}  // namespace sandlot::guest::net
