#pragma once

#include "api/e2b/envd/rpc.h"
#include "link/host/files.h"

namespace sandlot::api::e2b::envd {

inline constexpr size_t kPathLimit = 4096;

// As in E2B, the user decides the home and the owner of new files, and nothing is forbidden.
inline link::Actor actorOf(const Guest& guest) { return {guest.user, link::Rights::Root}; }
inline link::Files filesOf(const Guest& guest) { return {guest.agent, actorOf(guest)}; }

// The entry's name, path and metadata, which both the RPCs and an upload report.
json::object identify(const link::FileEntry& entry);

// GET and POST of /files.
Task<Reply> download(http::Exchange& exchange, const Guest& guest);
Task<Reply> upload(http::Exchange& exchange, const Guest& guest);

}  // namespace sandlot::api::e2b::envd
