#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

// Fixed-width numbers, which the link sends with the low byte first.
namespace sandlot::link {

static_assert(std::endian::native == std::endian::little);

template <typename Number>
void appendNumber(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <typename Number>
void storeNumber(std::string& bytes, size_t offset, Number number) {
  std::memcpy(bytes.data() + offset, &number, sizeof number);
}

// Removes the number from the front. The caller has checked that it is there.
template <typename Number>
Number takeNumber(std::string_view& bytes) {
  Number number{};
  std::memcpy(&number, bytes.data(), sizeof number);
  bytes.remove_prefix(sizeof number);
  return number;
}

}  // namespace sandlot::link
