#pragma once

#include "control/sessions/attachment.h"

// Sessions of the kinds "process" and "terminal".
namespace sandlot::control {

// A command as a session's request, and back. The id is the session's own.
json::object toRequest(const link::Command& command);
link::Command commandOf(const store::Session& session);

// Starts the process unless it ever was, and feeds the attachment until either ends. A session's
// attachments share `starting`.
Task<> serveProcess(store::Database& database, std::shared_ptr<Attachment> attachment,
                    std::shared_ptr<Mutex> starting);

struct ProcessResult {
  link::Exit exit;
  std::string standardOutput;
  std::string standardError;
  bool truncated = false;
};

// Reads to the exit, and keeps the first `limit` bytes of both streams together, or fewer
// once `admits` has refused a piece.
Task<ProcessResult> collectResult(Attachment& attachment, size_t limit,
                                  const std::function<bool(std::string_view)>& admits);

}  // namespace sandlot::control
