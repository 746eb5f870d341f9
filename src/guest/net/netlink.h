#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.h"

// Netlink messages, put together as strings. The libraries for this are larger than its few uses.
namespace sandlot::guest::net {

template <typename Plain>
std::string bytesOf(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(uint16_t type, std::string_view payload);
std::string nested(uint16_t type, std::string_view attributes);
std::string textAttribute(uint16_t type, std::string_view text);
// In network order, as netfilter wants them.
std::string numberAttribute(uint16_t type, uint32_t number);
// Empty if there is none of that type.
std::string_view findAttribute(std::string_view attributes, uint16_t type);

std::string message(uint16_t type, uint16_t flags, std::string_view body);
std::string netfilterMessage(uint16_t type, uint16_t flags, uint8_t family, uint16_t resource,
                             std::string_view attributes);

// It belongs to the network namespace that it was made in.
Fd openNetlink(int protocol);
// Sends the messages, and throws if the kernel has refused one.
void request(const Fd& netlink, std::string_view messages, std::string_view action);

}  // namespace sandlot::guest::net
