#include "image/snapshot_layers.h"

#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <memory>

#include "image/host_disk.h"

namespace sandlot::image {
namespace {

uint64_t bytesIn(const Extents& extents) {
  uint64_t total = 0;
  for (const Extent& extent : extents) total += extent.length;
  return total;
}

Extents intersect(const Extents& left, const Extents& right) {
  return subtract(left, subtract(left, right));
}

fs::path nameAt(const fs::path& top, size_t depth) {
  return depth == 0 ? top : fs::path(fmt::format("{}.{}", top.string(), depth));
}

}  // namespace

Layers Layers::stack(const fs::path& top, Extents changed, const Layers& older) {
  const std::vector<Extents> shown = older.visible(changed);
  std::vector<size_t> kept;
  for (size_t depth = 0; depth < shown.size(); ++depth) {
    if (2 * bytesIn(shown[depth]) > bytesIn(older.layers_[depth].extents)) kept.push_back(depth);
  }
  while (kept.size() >= kMaxDepth) {
    kept.erase(std::ranges::min_element(kept, {}, [&](size_t at) { return bytesIn(shown[at]); }));
  }
  const Fd file = openFile(top, O_RDWR);
  Layers result;
  result.size_ = file.size();
  result.layers_.push_back({top});
  for (size_t depth = 0; depth < shown.size(); ++depth) {
    const Layer& layer = older.layers_[depth];
    if (std::ranges::count(kept, depth) > 0) {
      result.addLink(top, layer);
    } else {
      copyLeavingRoom(openFile(layer.file), file, shown[depth]);
      changed = unite(changed, shown[depth]);
    }
  }
  result.layers_.front().extents = std::move(changed);
  return result;
}

Layers Layers::fromJson(const fs::path& top, const json::value& value) {
  Layers result;
  result.size_ = get<uint64_t>(value, "bytes");
  for (const json::value& layer : value.at("layers").as_array()) {
    result.layers_.push_back({nameAt(top, result.layers_.size()), pagesFromJson(layer.at("pages")),
                              getText(layer, "xxh3")});
  }
  return result;
}

json::object Layers::toJson() const {
  json::array layers;
  for (const Layer& layer : layers_) {
    layers.push_back(json::object{{"xxh3", layer.checksum}, {"pages", pagesToJson(layer.extents)}});
  }
  return {{"bytes", size_}, {"layers", std::move(layers)}};
}

Extents Layers::extents() const {
  Extents all;
  for (const Extents& shown : visible({})) all = unite(all, shown);
  return all;
}

std::vector<fs::path> Layers::files() const {
  std::vector<fs::path> paths;
  for (const Layer& layer : layers_) paths.push_back(layer.file);
  return paths;
}

uint64_t Layers::contentBytes() const { return bytesIn(extents()); }

std::vector<vmm::Patch> Layers::patches() const {
  std::vector<vmm::Patch> all;
  for (Extents& shown : visible({})) all.push_back({layers_[all.size()].file, std::move(shown)});
  return all;
}

void Layers::checksumTop() {
  Layer& top = layers_.front();
  top.checksum = checksumOf({}, openFile(top.file), top.extents);
}

void Layers::verify() const {
  for (const Layer& layer : layers_) {
    const auto damaged = [&](std::string_view how) {
      return damagedSnapshot(layer.file.parent_path(),
                             fmt::format("its file {} {}", layer.file.filename().string(), how));
    };
    std::error_code missing;
    if (fs::file_size(layer.file, missing) != size_) throw damaged("is missing or cut short");
    if (!layer.checksum.empty() &&
        checksumOf({}, openFile(layer.file), layer.extents) != layer.checksum) {
      throw damaged("does not match its checksum");
    }
  }
}

Extents Layers::sameAs(const Fd& file, const Extents& extents) const {
  Extents same;
  std::string theirs;
  const std::vector<Extents> shown = visible({});
  for (size_t depth = 0; depth < shown.size(); ++depth) {
    Extents found;
    readExtents(openFile(layers_[depth].file), intersect(shown[depth], extents),
                [&](uint64_t offset, std::string_view ours) {
                  theirs.resize(ours.size());
                  file.readAt(offset, theirs);
                  for (size_t at = 0; at < ours.size(); at += kPageSize) {
                    if (theirs.compare(at, kPageSize, ours, at, kPageSize) == 0) {
                      append(found, {offset + at, kPageSize});
                    }
                  }
                });
    same = unite(same, found);
  }
  return same;
}

void Layers::copyTo(const Fd& target, bool blank) const {
  const std::vector<Extents> shown = visible({});
  for (size_t depth = 0; depth < shown.size(); ++depth) {
    const Fd file = openFile(layers_[depth].file);
    copyLeavingRoom(file, target,
                    blank ? intersect(shown[depth], dataExtents(file)) : shown[depth]);
  }
}

Layers Layers::linkedAs(const fs::path& top) const {
  Layers result;
  result.size_ = size_;
  for (const Layer& layer : layers_) result.addLink(top, layer);
  return result;
}

std::vector<Extents> Layers::visible(Extents covered) const {
  std::vector<Extents> shown;
  for (const Layer& layer : layers_) {
    shown.push_back(subtract(layer.extents, covered));
    covered = unite(covered, shown.back());
  }
  return shown;
}

void Layers::addLink(const fs::path& top, const Layer& layer) {
  const fs::path name = nameAt(top, layers_.size());
  if (::link(layer.file.c_str(), name.c_str()) != 0) cloneLeavingRoom(layer.file, name);
  layers_.push_back({name, layer.extents, layer.checksum});
}

json::array pagesToJson(const Extents& extents) {
  json::array numbers;
  for (const Extent& extent : extents) {
    numbers.push_back(extent.offset / kPageSize);
    numbers.push_back(extent.length / kPageSize);
  }
  return numbers;
}

Extents pagesFromJson(const json::value& numbers) {
  Extents extents;
  for (size_t index = 0; index < numbers.as_array().size(); index += 2) {
    extents.push_back({numbers.at(index).to_number<uint64_t>() * kPageSize,
                       numbers.at(index + 1).to_number<uint64_t>() * kPageSize});
  }
  return extents;
}

std::string checksumOf(std::string_view prefix, const Fd& file, const Extents& extents) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(),
                                                                      XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  const auto add = [&](uint64_t, std::string_view bytes) {
    XXH3_64bits_update(hash.get(), bytes.data(), bytes.size());
  };
  add(0, prefix);
  readExtents(file, extents, add);
  return fmt::format("{:016x}", XXH3_64bits_digest(hash.get()));
}

Error damagedSnapshot(const fs::path& folder, std::string_view how) {
  return Error(Code::FailedPrecondition,
               fmt::format("the snapshot in {} is damaged: {}", folder.string(), how))
      .with("snapshot", "damaged");
}

Error foreignSnapshot(const std::string& message) {
  return Error(Code::FailedPrecondition, message).with("snapshot", "foreign");
}

bool isUnusable(const Error& error) { return !error.detail("snapshot").empty(); }

}  // namespace sandlot::image
