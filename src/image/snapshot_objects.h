#pragma once

#include "image/snapshot.h"

// Snapshots in a fleet's object store. Their files are in the library's depot, named by content, so
// a layer that several have is stored once. An index, written last, lists those of one snapshot.
namespace sandlot::image {

// Returns once all of it is safe there, with its foundation and the blobs of `releaseLayers`.
// `extras` are further files of its folder.
Task<> uploadSnapshot(Library& library, std::string id, Snapshot snapshot,
                      std::vector<std::string> releaseLayers, std::vector<fs::path> extras);

// Uploads the blobs that the snapshot `id` will depend on. It throws if the store is out of reach.
Task<> prepareUpload(Library& library, std::string id, std::vector<std::string> blobs);

enum class Parts { All, NoMemory };

// Into `folder`, which it replaces, and which a failure may leave half filled. No blob is fetched.
// Code::NotFound if there is no such snapshot, and isUnusable() if it is damaged.
Task<Snapshot> downloadSnapshot(Library& library, std::string id, fs::path folder, Parts parts);

}  // namespace sandlot::image
