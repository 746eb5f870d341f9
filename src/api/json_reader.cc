#include "api/json_reader.h"

#include <fmt/format.h>

#include "api/refusal.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::api {
namespace {

constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxJsonValues = 500'000;

// The closing quote of the string that opens at `start`, or else the end of the text.
size_t endOfJsonString(std::string_view text, size_t start) {
  for (size_t end = text.find('"', start + 1); end != text.npos; end = text.find('"', end + 1)) {
    const size_t backslashes = end - 1 - text.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 0) return end;
  }
  return text.size();
}

std::string_view kindOf(const json::value& value) {
  switch (value.kind()) {
    case json::kind::bool_: return "a boolean";
    case json::kind::double_: return "a decimal number";
    case json::kind::string: return "a string";
    case json::kind::array: return "an array";
    case json::kind::object: return "an object";
    case json::kind::null: return "null";
    default: return "an integer";
  }
}

std::string dotted(const std::string& parent, std::string_view key) {
  return parent.empty() ? std::string(key) : fmt::format("{}.{}", parent, key);
}

}  // namespace

size_t countJsonValues(std::string_view text) {
  size_t count = 1;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      at = endOfJsonString(text, at);
    } else if (text[at] == ',' || text[at] == '[' || text[at] == '{') {
      ++count;
    }
  }
  if (count <= kMaxJsonValues) return count;
  throw Error(Code::InvalidRequest,
              fmt::format("the JSON is over the limit of {} values", kMaxJsonValues), EMSGSIZE);
}

json::value parseJson(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (trim(text).empty())
    throw Error(Code::InvalidRequest, "the body is empty; send a JSON object");
  countJsonValues(text);
  json::parse_options options;
  options.max_depth = kMaxDepth;
  json::parser parser({}, options);
  json::error_code error;
  const size_t taken = parser.write(text.data(), text.size(), error);
  if (error == json::error::too_deep) {
    throw Error(Code::InvalidRequest,
                fmt::format("the JSON is nested more than {} levels deep", kMaxDepth));
  }
  if (error) {
    throw Error(Code::InvalidRequest,
                fmt::format("the body is not valid JSON: {} at byte {}", error.message(), taken));
  }
  return parser.release();
}

const json::value& Field::value() const {
  static const json::value kNull;
  return value_ != nullptr ? *value_ : kNull;
}

Field Field::operator[](std::string_view key) const {
  return {object().if_contains(key), dotted(field_, key), dotted(label_, key)};
}

Field Field::part(std::string_view key) const {
  return {object().if_contains(key), field_, dotted(label_, key)};
}

std::vector<Field> Field::items(size_t least, size_t most) const {
  const json::array& array = require(&json::value::is_array, "an array").get_array();
  if (array.size() < least || array.size() > most) {
    refuse(fmt::format("has {} items, and must have {} to {}", array.size(), least, most));
  }
  std::vector<Field> fields;
  for (const json::value& item : array) {
    fields.push_back({&item, field_, fmt::format("{}[{}]", label_, fields.size())});
  }
  return fields;
}

std::vector<std::pair<std::string_view, Field>> Field::entries(size_t most) const {
  if (object().size() > most) {
    refuse(fmt::format("has {} entries, and may have at most {}", object().size(), most));
  }
  std::vector<std::pair<std::string_view, Field>> fields;
  for (const auto& entry : object()) {
    const std::string label = fmt::format("{}[{}]", label_, quote(entry.key(), 64));
    fields.emplace_back(entry.key(), Field(&entry.value(), field_, label));
  }
  return fields;
}

void Field::allowOnly(std::initializer_list<std::string_view> keys) const {
  for (const auto& entry : object()) {
    const std::string_view key = entry.key();
    if (std::ranges::find(keys, key) != keys.end()) continue;
    refuseShape(
        fmt::format("has the unknown field {}; it takes {}", quote(key), fmt::join(keys, ", ")));
  }
}

std::string_view Field::anyText() const {
  return require(&json::value::is_string, "a string").get_string();
}

std::string Field::text(size_t mostBytes) const {
  const std::string_view content = anyText();
  if (content.size() > mostBytes) {
    refuse(fmt::format("is {} bytes long, and may be at most {}", content.size(), mostBytes));
  }
  if (content.find('\0') != std::string_view::npos) refuse("must not contain a NUL character");
  return std::string(content);
}

std::string Field::nonEmptyText(size_t mostBytes) const {
  if (anyText().empty()) refuse("must not be empty");
  return text(mostBytes);
}

std::string Field::base64() const {
  auto bytes = fromBase64(anyText());
  if (!bytes) refuse("is not valid base64");
  return std::move(*bytes);
}

int64_t Field::integer(int64_t least, int64_t most) const {
  if (!value().is_uint64()) {
    const int64_t number = require(&json::value::is_int64, "an integer").get_int64();
    if (number >= least && number <= most) return number;
  }
  refuse(fmt::format("is {}, and must be from {} to {}", json::serialize(value()), least, most));
}

bool Field::boolean() const { return require(&json::value::is_bool, "true or false").get_bool(); }

Duration Field::duration() const {
  const std::string_view content =
      require(&json::value::is_string, "a duration such as \"30s\"").get_string();
  const auto parsed = parseDuration(content);
  if (!parsed) {
    refuse(fmt::format("is {}, and must be a positive number followed by s, m, h or d, as in 30s",
                       quote(content)));
  }
  return *parsed;
}

Duration Field::wholeSeconds() const {
  const Duration parsed = duration();
  if (parsed % 1s != 0s) refuse("must be a whole number of seconds");
  return parsed;
}

void Field::refuse(std::string_view problem) const { throw describe(problem); }

void Field::refuseShape(std::string_view problem) const { throw Refusal(422, describe(problem)); }

void Field::refuseAsUnsupported() const { throw notSupported(label_).with("field", field_); }

const json::value& Field::require(bool (json::value::*is)() const noexcept,
                                  std::string_view expected) const {
  if (value_ == nullptr) refuseShape(fmt::format("is required, and must be {}", expected));
  if (!(value_->*is)()) refuseShape(fmt::format("must be {}, not {}", expected, kindOf(*value_)));
  return *value_;
}

const json::object& Field::object() const {
  return require(&json::value::is_object, "an object").get_object();
}

size_t Field::indexAmong(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, anyText());
  if (found == names.end()) {
    refuseShape(
        fmt::format("is {}, and must be one of {}", quote(anyText()), fmt::join(names, ", ")));
  }
  return found - names.begin();
}

Error Field::describe(std::string_view problem) const {
  const Error error(Code::InvalidRequest,
                    fmt::format("{} {}", label_.empty() ? "the body" : label_, problem));
  return field_.empty() ? error : error.with("field", field_);
}

}  // namespace sandlot::api
