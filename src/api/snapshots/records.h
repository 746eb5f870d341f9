#pragma once

#include "api/json_reader.h"
#include "store/sandboxes.h"

// What the native API's records say of snapshots, and what both APIs read alike.
namespace sandlot::api::snapshots {

// Adds `origin` and `periodic_snapshots` to a sandbox's record.
void describeSnapshots(const store::Sandbox& sandbox, json::object& record);

// Empty if the field is absent.
std::optional<std::string> readSnapshotName(const Field& name);
int64_t readForkCount(const Field& count);

}  // namespace sandlot::api::snapshots
