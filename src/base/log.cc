#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/log_fields.h"
#include "base/text.h"

namespace sandlot::log {
namespace {

constexpr const char* kTextPattern = "%Y-%m-%dT%H:%M:%S.%eZ %l %v";
// What is logged is an object without its opening brace.
constexpr const char* kJsonPattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)";

Format chosenFormat = Format::Text;

spdlog::logger& logger() {
  static auto* const instance = [] {
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern(kTextPattern, spdlog::pattern_time_type::utc);
    return made;
  }();
  return *instance;
}

spdlog::level::level_enum toSpdlog(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

std::string jsonLine(std::string_view message, const json::object& fields) {
  json::object line{{"message", validUtf8(message)}};
  line.insert(fields.begin(), fields.end());
  return json::serialize(line).substr(1);
}

std::string textLine(std::string_view message, const json::object& fields) {
  std::string line(message);
  for (const auto& [name, value] : fields) {
    line += fmt::format(" {}={}", std::string_view(name), json::serialize(value));
  }
  return line;
}

}  // namespace

void setLevel(Level level) { logger().set_level(toSpdlog(level)); }

bool shows(Level level) { return logger().should_log(toSpdlog(level)); }

void setFormat(Format format) {
  chosenFormat = format;
  logger().set_pattern(format == Format::Json ? kJsonPattern : kTextPattern,
                       spdlog::pattern_time_type::utc);
}

Format format() { return chosenFormat; }

void write(Level level, std::string_view message) { write(level, message, json::object()); }

void write(Level level, std::string_view message, const json::object& fields) {
  if (!shows(level)) return;
  const std::string line =
      chosenFormat == Format::Json ? jsonLine(message, fields) : textLine(message, fields);
  logger().log(spdlog::source_loc{}, toSpdlog(level),
               spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace sandlot::log
