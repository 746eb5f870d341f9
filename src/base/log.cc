#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace sandlot::log {
namespace {

spdlog::logger& logger() {
  static auto* const instance = [] {
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *instance;
}

spdlog::level::level_enum toSpdlog(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

}  // namespace

void setLevel(Level level) { logger().set_level(toSpdlog(level)); }

void write(Level level, std::string_view message) {
  logger().log(spdlog::source_loc{}, toSpdlog(level),
               spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace sandlot::log
