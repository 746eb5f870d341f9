#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/sparse.h"
#include "vmm/driver.h"

namespace sandlot::image {

// A snapshot's memory or disk, as a stack of sparse files that are never changed. Those beneath the
// top are hard links to older snapshots' files, so a stack depends on no other folder, and the file
// system frees a layer when its last user goes. Everything blocks.
class Layers {
 public:
  static constexpr size_t kMaxDepth = 8;

  // Puts the `changed` extents of the file `top` over `older`. The layers that stay become `top`.1,
  // `top`.2 and so on. What still shows of the others is copied into `top`, so that reading a stack
  // costs at most twice its content, however long its history.
  static Layers stack(const fs::path& top, Extents changed, const Layers& older);
  static Layers fromJson(const fs::path& top, const json::value& value);
  json::object toJson() const;

  bool empty() const { return layers_.empty(); }
  uint64_t size() const { return size_; }
  // All that any layer holds.
  Extents extents() const;
  uint64_t contentBytes() const;
  std::vector<fs::path> files() const;
  // What shows of each layer.
  std::vector<vmm::Patch> patches() const;

  // Until this is called, verify() checks only the size of the top layer.
  void checksumTop();
  // Throws damagedSnapshot().
  void verify() const;

  // Those of the file's `extents` that read the same here.
  Extents sameAs(const Fd& file, const Extents& extents) const;
  // Into a `blank` target, which is all holes, no zeros are copied.
  void copyTo(const Fd& target, bool blank) const;
  // The same stack under another name.
  Layers linkedAs(const fs::path& top) const;

 private:
  struct Layer {
    fs::path file;
    // Listed, since a copy of the folder may move the holes.
    Extents extents;
    std::string checksum;
  };

  // For each layer, the extents that neither `covered` nor a higher layer hides.
  std::vector<Extents> visible(Extents covered) const;
  void addLink(const fs::path& top, const Layer& layer);

  uint64_t size_ = 0;
  std::vector<Layer> layers_;  // Newest first.
};

// Offsets and lengths in turn, in pages.
json::array pagesToJson(const Extents& extents);
Extents pagesFromJson(const json::value& numbers);

// Of `prefix`, and then of the file's extents.
std::string checksumOf(std::string_view prefix, const Fd& file = {}, const Extents& extents = {});

// These two are isUnusable(): trying again is of no use.
Error damagedSnapshot(const fs::path& folder, std::string_view how);
Error foreignSnapshot(const std::string& message);
bool isUnusable(const Error& error);

}  // namespace sandlot::image
