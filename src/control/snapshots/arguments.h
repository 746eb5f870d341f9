#pragma once

#include <string_view>

// The arguments and results of the operations on snapshots, as they are stored.
namespace sandlot::control::snapshot_keys {

// Of a snapshot, a checkpoint and a fork. Ids are chosen beforehand, so that a repeat after a crash
// makes nothing twice. The first is also a snapshot's result.
inline constexpr std::string_view kId = "snapshot_id";
inline constexpr std::string_view kName = "name";
inline constexpr std::string_view kMemory = "memory";
inline constexpr std::string_view kPeriodic = "periodic";
inline constexpr std::string_view kChildren = "children";
// In microseconds, if the children are to have a fixed lifetime.
inline constexpr std::string_view kLifetime = "lifetime";
// A fork's result: for each child {sandbox_id} or {error: {code, message}}.
inline constexpr std::string_view kResults = "results";

// Of a rollback. Without a reference, it goes to the checkpoint.
inline constexpr std::string_view kReference = "reference";
inline constexpr std::string_view kRestart = "restart";

// Of a schedule, with kMemory.
inline constexpr std::string_view kInterval = "interval";
inline constexpr std::string_view kKeep = "keep";

}  // namespace sandlot::control::snapshot_keys
