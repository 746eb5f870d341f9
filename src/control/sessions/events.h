#pragma once

#include <variant>

#include "base/error.h"
#include "link/file_messages.h"

// What a client that is attached to a session is told, whatever carries it.
namespace sandlot::control::event {

struct Attached {
  int64_t generation = 0;  // Rises each time that the stream finds its sandbox again.
};

struct ProcessStarted {
  uint32_t pid = 0;
};

struct ProcessExited {
  link::Exit exit;
  bool outputTruncated = false;  // This reader missed some of it.
};

// The sandbox is being suspended. The stream goes on after its wake.
struct Reconnecting {
  int64_t generation = 0;
};

struct Reconnected {
  int64_t generation = 0;
};

// Output is missing here.
struct Gap {
  uint64_t cursor = 0;  // Attaching from here loses nothing more.
  bool cursorUnknown = false;
};

// A watch may have missed changes before this point.
struct ChangesMissed {};

struct Failed {
  Error error;
  bool notStarted = false;  // The command never ran.
};

enum class CloseReason { Client, Backend, Revoked, Error, Draining };

struct Closed {
  CloseReason reason = CloseReason::Backend;
};

using Any = std::variant<Attached, ProcessStarted, link::OutputChunk, ProcessExited, Reconnecting,
                         Reconnected, Gap, link::FileEvent, ChangesMissed, Failed, Closed>;

}  // namespace sandlot::control::event
