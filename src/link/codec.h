#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "base/time.h"

// Makes a struct a protobuf message. Its fields, written as `m.name`, are numbered from 1 in this
// order. Released agents live on, so only ever add to the end.
#define SANDLOT_MESSAGE(Type, ...)                         \
  template <typename Self>                                 \
    requires std::same_as<std::remove_const_t<Self>, Type> \
  auto fieldsOf([[maybe_unused]] Self& m) {                \
    return std::tie(__VA_ARGS__);                          \
  }

// Lets an enum be a field. A value beyond `Last` is malformed.
#define SANDLOT_MESSAGE_ENUM(Type, Last) \
  constexpr Type lastOf(Type) { return Type::Last; }

namespace sandlot::link {

template <typename Message>
std::string encode(const Message& message);
// Throws if the bytes are malformed. Unknown fields are skipped; absent ones keep their defaults.
template <typename Message>
Message decode(std::string_view bytes);

[[noreturn]] void throwMalformed();

namespace codec {

inline constexpr size_t kMaxRepeats = 65536;
// The years 1 to 9999, so that no arithmetic on a guest's time overflows.
inline constexpr int64_t kEarliest = -62'135'596'800'000'000;
inline constexpr int64_t kLatest = 253'402'300'799'000'000;

struct MapEntry {
  std::string key;
  std::string value;
};
SANDLOT_MESSAGE(MapEntry, m.key, m.value)

template <typename Value, template <typename...> class Template>
inline constexpr bool kIs = false;
template <template <typename...> class Template, typename... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <typename Value>
void write(protozero::pbf_writer& writer, uint32_t tag, const Value& value) {
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    writer.add_uint64(tag, static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<Value, Duration>) {
    writer.add_int64(tag, value.count());
  } else if constexpr (std::is_same_v<Value, Time>) {
    writer.add_int64(tag, toMicroseconds(value));
  } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
    writer.add_bytes(tag, value.data(), value.size());
  } else if constexpr (kIs<Value, std::optional>) {
    if (value) write(writer, tag, *value);
  } else if constexpr (kIs<Value, std::vector>) {
    for (const auto& element : value) write(writer, tag, element);
  } else if constexpr (kIs<Value, std::map>) {
    for (const auto& [key, text] : value) write(writer, tag, MapEntry{key, text});
  } else {
    writer.add_message(tag, encode(value));
  }
}

inline int64_t readNumber(protozero::pbf_reader& reader) {
  if (reader.wire_type() != protozero::pbf_wire_type::varint) throwMalformed();
  return reader.get_int64();
}

inline std::string_view readBytes(protozero::pbf_reader& reader) {
  if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) throwMalformed();
  const auto bytes = reader.get_view();
  return {bytes.data(), bytes.size()};
}

template <typename Value>
void read(protozero::pbf_reader& reader, Value& value) {
  if constexpr (std::is_integral_v<Value>) {
    value = static_cast<Value>(readNumber(reader));
  } else if constexpr (std::is_enum_v<Value>) {
    const int64_t number = readNumber(reader);
    if (number < 0 || number > static_cast<int64_t>(lastOf(value))) throwMalformed();
    value = static_cast<Value>(number);
  } else if constexpr (std::is_same_v<Value, Duration> || std::is_same_v<Value, Time>) {
    value = Value(Duration(std::clamp(readNumber(reader), kEarliest, kLatest)));
  } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
    value = readBytes(reader);
  } else if constexpr (kIs<Value, std::optional>) {
    read(reader, value.emplace());
  } else if constexpr (kIs<Value, std::vector>) {
    if (value.size() == kMaxRepeats) throwMalformed();
    read(reader, value.emplace_back());
  } else if constexpr (kIs<Value, std::map>) {
    if (value.size() == kMaxRepeats) throwMalformed();
    auto entry = decode<MapEntry>(readBytes(reader));
    value[std::move(entry.key)] = std::move(entry.value);
  } else {
    value = decode<Value>(readBytes(reader));
  }
}

}  // namespace codec

template <typename Message>
std::string encode(const Message& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  [[maybe_unused]] uint32_t tag = 0;
  std::apply([&](const auto&... fields) { (codec::write(writer, ++tag, fields), ...); },
             fieldsOf(message));
  return bytes;
}

template <typename Message>
Message decode(std::string_view bytes) {
  Message message{};
  try {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      const bool known = std::apply(
          [&](auto&... fields) {
            [[maybe_unused]] uint32_t tag = 0;
            return ((++tag == reader.tag() && (codec::read(reader, fields), true)) || ...);
          },
          fieldsOf(message));
      if (!known) reader.skip();
    }
  } catch (const protozero::exception&) {
    throwMalformed();
  }
  return message;
}

}  // namespace sandlot::link
