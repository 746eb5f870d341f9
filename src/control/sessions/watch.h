#pragma once

#include "control/sessions/attachment.h"

// Sessions of the kind "file_watch". Each attachment has a watcher of its own, and no past.
namespace sandlot::control {

json::object toRequest(const link::WatchOptions& options);
// Empty for a session of another kind.
std::optional<link::WatchOptions> watchOf(const store::Session& session);

Task<> serveWatch(store::Database& database, std::shared_ptr<Attachment> attachment);

}  // namespace sandlot::control
