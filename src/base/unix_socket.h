#pragma once

#include <string_view>

#include "base/files.h"

// Unix stream sockets. Their paths may be longer than sun_path's 108 bytes.
namespace sandlot {

// Replaces a stale socket file.
Fd listenUnix(const fs::path& path);
// Never waits: it throws when nobody listens or the backlog is full.
Fd connectUnix(const fs::path& path);

// Sends a short message together with a descriptor. Safe between fork and exec.
bool sendWithDescriptor(int socket, std::string_view message, int descriptor);
// Blocks for one byte and its descriptor. The result is empty if the socket closed first.
Fd receiveDescriptor(int socket);

}  // namespace sandlot
