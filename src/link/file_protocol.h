#pragma once

#include "link/file_messages.h"
#include "link/protocol.h"

// The requests about files, watchers and ports, as they are on the wire.
namespace sandlot::link {

// The most that one message of a transfer carries.
inline constexpr size_t kPieceSize = 128 << 10;
// Likewise for a TCP connection.
inline constexpr size_t kSegmentSize = 32 << 10;

SANDLOT_MESSAGE_ENUM(Rights, Root)
SANDLOT_MESSAGE_ENUM(FileType, Other)
SANDLOT_MESSAGE_ENUM(FileEventKind, Overflow)
SANDLOT_MESSAGE(Actor, m.user, m.rights)
SANDLOT_MESSAGE(FileStatus, m.type, m.mode, m.size, m.modified, m.uid, m.gid, m.links, m.device,
                m.inode)
SANDLOT_MESSAGE(FileEntry, m.path, m.status, m.owner, m.group, m.metadata, m.linkText, m.targetPath,
                m.target)
SANDLOT_MESSAGE(FileAttributes, m.mode, m.modified)
SANDLOT_MESSAGE(WriteOptions, m.append, m.parents, m.attributes, m.metadata)
SANDLOT_MESSAGE(MadeFolder, m.entry, m.existed)
SANDLOT_MESSAGE(FileEvent, m.sequence, m.kind, m.name, m.path, m.entry)
SANDLOT_MESSAGE(WatchOptions, m.actor, m.path, m.recursive, m.withEntries)
SANDLOT_MESSAGE(ChangeTracking, m.enabled, m.roots, m.include, m.exclude, m.defaultExcludes)
SANDLOT_MESSAGE(ChangeQuery, m.since, m.cursor)
SANDLOT_MESSAGE(ChangedFile, m.path, m.root, m.modified, m.kinds)
SANDLOT_MESSAGE(Changes, m.enabled, m.observedSince, m.retainedSince, m.cursor, m.overflowed,
                m.files)
SANDLOT_MESSAGE(ListeningPort, m.port, m.address)

// For Stat, MakeFolder and Remove. `deep` makes parents, or removes what a folder holds.
struct PathRequest {
  Actor actor;
  std::string path;
  bool deep = false;
};
SANDLOT_MESSAGE(PathRequest, m.actor, m.path, m.deep)

// For Rename, MakeSymlink and MakeHardLink: `path` is the name that comes to be.
struct NamingRequest {
  Actor actor;
  std::string path;
  std::string source;
  bool parents = false;
};
SANDLOT_MESSAGE(NamingRequest, m.actor, m.path, m.source, m.parents)

struct AttributesRequest {
  Actor actor;
  std::string path;
  FileAttributes attributes;
};
SANDLOT_MESSAGE(AttributesRequest, m.actor, m.path, m.attributes)

// Each result is a FileEntry.
struct ListRequest {
  Actor actor;
  std::string path;
  uint32_t depth = 1;
  bool skipUnreadable = true;
  std::string after;  // The path of the last entry that the host has.
};
SANDLOT_MESSAGE(ListRequest, m.actor, m.path, m.depth, m.skipUnreadable, m.after)

// The results are the file's bytes, after a FileStatus unless the read is being resumed.
struct ReadRequest {
  Actor actor;
  std::string path;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
  std::optional<FileStatus> resumed;
};
SANDLOT_MESSAGE(ReadRequest, m.actor, m.path, m.offset, m.length, m.resumed)

// The bytes from `offset` on follow it, and finishing the lane commits them.
struct WriteRequest {
  std::string upload;  // Random, and the same in every epoch.
  uint64_t offset = 0;
  Actor actor;
  std::string path;
  WriteOptions options;
};
SANDLOT_MESSAGE(WriteRequest, m.upload, m.offset, m.actor, m.path, m.options)

struct WriteProgress {
  uint64_t written = 0;
  std::optional<FileEntry> committed;
};
SANDLOT_MESSAGE(WriteProgress, m.written, m.committed)

struct AddWatcherRequest {
  std::string watcher;
  WatchOptions options;
  bool transient = false;  // It ends once it has long been without a reader.
};
SANDLOT_MESSAGE(AddWatcherRequest, m.watcher, m.options, m.transient)

// Each result is a FileEvents. The first is empty.
struct ReadWatcherRequest {
  std::string watcher;
  std::optional<uint64_t> after;
};
SANDLOT_MESSAGE(ReadWatcherRequest, m.watcher, m.after)

struct FileEvents {
  std::vector<FileEvent> events;
  uint64_t position = 0;  // Where to go on from.
};
SANDLOT_MESSAGE(FileEvents, m.events, m.position)

struct ListeningPorts {
  std::vector<ListeningPort> ports;
};
SANDLOT_MESSAGE(ListeningPorts, m.ports)

}  // namespace sandlot::link
