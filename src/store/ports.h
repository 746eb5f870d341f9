#pragma once

#include "store/database.h"

namespace sandlot::store {

enum class Visibility { Private, Public };
inline constexpr auto kVisibilityNames = enumNames<Visibility>("private", "public");

enum class PortState { Open, Closed };
inline constexpr auto kPortStateNames = enumNames<PortState>("open", "closed");

// What a sandbox's owner has decided about requests that reach one of its ports by host name.
struct Exposure {
  std::string sandboxId;
  uint16_t port = 0;
  Visibility visibility = Visibility::Private;
  PortState state = PortState::Closed;
  Time createdAt;
  Time updatedAt;
};

// Inserts or replaces.
void saveExposure(Transaction& transaction, const Exposure& exposure);
std::optional<Exposure> findExposure(Transaction& transaction, const std::string& sandboxId,
                                     uint16_t port);
// By rising port.
std::vector<Exposure> listExposures(Transaction& transaction, const std::string& sandboxId);
int64_t countOpenPorts(Transaction& transaction, const std::string& sandboxId);

}  // namespace sandlot::store
