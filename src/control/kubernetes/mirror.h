#pragma once

#include "control/kubernetes/peer.h"

namespace sandlot::control::kubernetes {

// A copy of a collection, kept current by list and watch until it is stopped.
class Mirror {
 public:
  using Objects = std::map<std::string, json::value>;
  // Picks what to keep of an object. A change to the rest goes unnoticed.
  using Extract = json::value (*)(const json::value&);

  static std::shared_ptr<Mirror> open(Peer& server, std::string path, std::stop_token stop,
                                      Extract extract = nullptr);
  Mirror(Peer& server, std::string path, std::stop_token stop, Extract extract);

  // Waits until the copy is whole, and has changed or `deadline` has come. False once stopped.
  Task<bool> next(Deadline deadline);
  // By name. It may change at any co_await.
  const Objects& objects() const { return objects_; }
  const std::string& path() const { return path_; }

 private:
  static Task<> keepCurrent(std::shared_ptr<Mirror> self);
  Task<> list();
  Task<> watch();
  void apply(const json::value& event);
  json::value kept(const json::value& object) const;
  void markChanged();

  Peer& server_;
  std::string path_;
  std::stop_token stop_;
  Extract extract_;
  Objects objects_;
  std::string version_;  // Where the next watch begins. Empty: a list is needed.
  bool isWhole_ = false;
  bool hasChanged_ = false;
  Signal changed_;
};

}  // namespace sandlot::control::kubernetes
