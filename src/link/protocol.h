#pragma once

#include <array>

#include "link/codec.h"
#include "link/messages.h"
#include "link/shared_bytes.h"

// The requests that the agent serves, as they are on the wire. See docs/link.md.
namespace sandlot::link {

inline constexpr std::string_view kSerialPortName = "sandlot.link";
inline constexpr uint32_t kVsockPort = 52;

// These numbers are released: never change or reuse one.
enum class Method : uint32_t {
  Identify = 1,
  Flush = 2,
  ShutDown = 3,
  Usage = 4,
  Start = 10,
  ReadOutput = 11,
  ReleaseOutput = 12,
  WriteInput = 13,
  CloseInput = 14,
  Signal = 15,
  Resize = 16,
  ListProcesses = 17,
  FindProcess = 18,
  Stat = 30,
  List = 31,
  MakeFolder = 32,
  Rename = 33,
  Remove = 34,
  MakeSymlink = 35,
  MakeHardLink = 36,
  SetAttributes = 37,
  ReadFile = 38,
  WriteFile = 39,
  AbandonWrite = 40,
  AddWatcher = 50,
  RemoveWatcher = 51,
  ReadWatcher = 52,
  TakeEvents = 53,
  TrackChanges = 54,
  ListChanges = 55,
  Connect = 60,
  ListPorts = 61,
  WatchConnections = 70,
  CarryConnection = 71,
  CarryDatagrams = 72,
  Trust = 80,
  ExportChanges = 90,
  ImportArchive = 91,
  ExportPaths = 92,
};

// A lane's first message.
struct Request {
  uint32_t method = 0;
  std::string_view id;  // Random, if the request must not run twice.
  std::string_view body;
};
SANDLOT_MESSAGE(Request, m.method, m.id, m.body)

// Each message from the agent ends in a byte that tells a result from a failure.
std::string packResult(std::string body);
std::string packFailure(const Error& error);
// Returns a result's body, or throws the failure, made safe to show.
std::string unpackReply(std::string reply);

struct Nothing {};
SANDLOT_MESSAGE(Nothing)

struct Number {
  uint64_t value = 0;
};
SANDLOT_MESSAGE(Number, m.value)

struct Name {
  std::string value;
};
SANDLOT_MESSAGE(Name, m.value)

SANDLOT_MESSAGE_ENUM(ExitKind, TimedOut)
SANDLOT_MESSAGE_ENUM(OutputKind, Stderr)
SANDLOT_MESSAGE(Identity, m.hostname, m.environment, m.user, m.workdir)
SANDLOT_MESSAGE(TerminalSize, m.columns, m.rows)
SANDLOT_MESSAGE(Command, m.id, m.arguments, m.cwd, m.user, m.tag, m.environment, m.timeout,
                m.openStdin, m.terminal, m.holdOutput, m.readOnce)
SANDLOT_MESSAGE(Exit, m.kind, m.code, m.signal, m.time)
SANDLOT_MESSAGE(ProcessInfo, m.command, m.pid, m.exit)
SANDLOT_MESSAGE(ProcessSelector, m.id, m.pid, m.tag)
SANDLOT_MESSAGE(Usage, m.cpus, m.cpuMicroseconds, m.memoryTotal, m.memoryUsed, m.memoryCached,
                m.diskTotal, m.diskUsed, m.pids, m.pidsLimit)

struct IdentifyRequest {
  Identity identity;
  Time time;
  std::string entropy;
};
SANDLOT_MESSAGE(IdentifyRequest, m.identity, m.time, m.entropy)

struct ShutDownRequest {
  Duration grace{};
};
SANDLOT_MESSAGE(ShutDownRequest, m.grace)

// For ReadOutput and ReleaseOutput.
struct OutputCursor {
  std::string process;
  std::string reader;             // The same in every epoch.
  std::optional<uint64_t> after;  // Absent: the furthest that any reader has acknowledged.
};
SANDLOT_MESSAGE(OutputCursor, m.process, m.reader, m.after)

// A chunk, a gap that ends with `sequence`, or the exit. The host acknowledges with a Number.
struct OutputMessage {
  uint64_t sequence = 0;
  OutputKind kind = OutputKind::Stdout;
  bool gap = false;
  std::optional<Exit> exit;
  std::string_view bytes;
};
SANDLOT_MESSAGE(OutputMessage, m.sequence, m.kind, m.gap, m.exit, m.bytes)

// The same bytes as packResult() gives for a chunk, in parts, so that it is not copied.
std::array<SharedBytes, 3> packOutput(uint64_t sequence, OutputKind kind, SharedBytes bytes);

// What a chunk costs beyond its bytes. Both ends count by it.
inline constexpr size_t kChunkCost = 96;
// A process waits when its lossless reader is this far behind.
inline constexpr size_t kUnacknowledgedLimit = 1 << 20;

struct InputRequest {
  std::string process;
  std::string_view bytes;
};
SANDLOT_MESSAGE(InputRequest, m.process, m.bytes)

struct SignalRequest {
  std::string process;
  int number = 0;
};
SANDLOT_MESSAGE(SignalRequest, m.process, m.number)

struct ResizeRequest {
  std::string process;
  TerminalSize size;
};
SANDLOT_MESSAGE(ResizeRequest, m.process, m.size)

}  // namespace sandlot::link
