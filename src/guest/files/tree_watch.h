#pragma once

#include "guest/files/access.h"

struct inotify_event;

namespace sandlot::guest {

// inotify on a folder, or on a tree of them. Everything but the constructor blocks.
class TreeWatch {
 public:
  // Takes a path relative to the root. What it rejects is neither watched nor reported.
  using Filter = std::function<bool(const std::string&)>;

  TreeWatch(const Machine& machine, const link::WatchOptions& options, Filter wanted = nullptr);

  const std::string& root() const { return root_; }
  int descriptor() const { return inotify_.get(); }
  void arm();
  // All that happened before this call. The events are not numbered.
  std::vector<link::FileEvent> poll();

 private:
  void handle(const inotify_event& event, std::string_view name);
  void addTree(const std::string& top, bool announce);
  void addFolder(const std::string& name);
  void dropTree(const std::string& top);
  void emit(link::FileEventKind kind, const std::string& name);

  FileAccess access_;
  std::string root_;
  bool recursive_;
  bool withEntries_;
  Filter wanted_;
  Fd inotify_;
  std::unordered_map<int, std::string> names_;
  std::map<std::string, int> watches_;
  std::map<uint32_t, bool> uploads_;  // By the cookie of their renaming: whether the file is new.
  std::vector<link::FileEvent> events_;
  bool lost_ = false;
};

}  // namespace sandlot::guest
