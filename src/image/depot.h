#pragma once

#include <map>
#include <set>

#include "base/async.h"
#include "base/files.h"

namespace sandlot::store {
class Database;
class Objects;
}  // namespace sandlot::store

namespace sandlot::image {

// How long the object store keeps what no record names yet, since a node may be about to record it.
inline constexpr Duration kSweepGrace = 6h;

// The files that a fleet shares, each stored once however many need it. A file's name must always
// stand for the same bytes, as a digest or a fresh id does, and have no '/'.
//
// The database says which files there are and who owns them. Each upload has a key of its own, so a
// sweep that is removing a file cannot remove a later upload of it.
class Depot {
 public:
  using Files = std::map<std::string, fs::path>;  // By name.

  static constexpr std::string_view kPrefix = "files/";

  Depot(store::Database& database, store::Objects& objects)
      : database_(database), objects_(objects) {}

  store::Database& database() const { return database_; }
  store::Objects& objects() const { return objects_; }

  // Uploads those that are not stored yet. All stay for kSweepGrace, and then for as long as a
  // record names `owner`: the id of a snapshot, an archive, a bundle or an upload, or a release's
  // digest. A path is read only if its file is not stored.
  Task<> put(std::string owner, Files files);
  // Code::NotFound if it is not stored.
  Task<> get(std::string name, fs::path file);
  // Removes at once the files that had no other owner.
  Task<> drop(std::string owner);
  // Those of the names that are stored.
  Task<std::set<std::string>> stored(std::set<std::string> names);

 private:
  Task<> upload(std::string owner, std::string name, fs::path file);

  store::Database& database_;
  store::Objects& objects_;
  std::set<std::string> uploading_;
  Signal uploaded_;
};

}  // namespace sandlot::image
