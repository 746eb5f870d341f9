#pragma once

#include "link/file_messages.h"
#include "link/host/agent.h"

// Failures are as in files.h. Watching a file is ENOTDIR; an unknown watcher is Code::NotFound.
namespace sandlot::link {

// It carries on by itself across epochs, and after a wake can be called again with nothing lost.
class FileEventReader {
 public:
  virtual ~FileEventReader() = default;

  virtual Task<FileEvent> next() = 0;
  // Makes a waiting next() throw.
  virtual void cancel() = 0;
};

// Watchers live in the guest, at most 256 of them, each with its latest 1 MiB of events. Copies are
// cheap, and no task needs this object to stay alive.
class Watchers {
 public:
  explicit Watchers(Agent agent) : agent_(std::move(agent)) {}

  // Returns once armed. The watcher lasts as long as the reader.
  Task<std::unique_ptr<FileEventReader>> watch(WatchOptions options) const;

  // Returns once armed. It lasts until remove(). Adding an id that exists changes nothing.
  Task<> add(std::string id, WatchOptions options) const;
  Task<> remove(std::string id) const;
  // The events since the last take(), including those of every change made before this call.
  Task<std::vector<FileEvent>> take(std::string id) const;
  // From the event after `sequence`; 0 is the beginning. Without one, from the first next() on.
  std::unique_ptr<FileEventReader> read(std::string id, std::optional<uint64_t> sequence) const;

  // Returns once armed, with no files. The same settings again keep what was recorded.
  Task<Changes> trackChanges(ChangeTracking tracking) const;
  // The latest 10000 changed paths are retained.
  Task<Changes> changes(ChangeQuery query) const;

 private:
  Agent agent_;
};

}  // namespace sandlot::link
