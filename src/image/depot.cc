#include "image/depot.h"

#include "base/defer.h"
#include "base/ids.h"
#include "base/sparse.h"
#include "store/depot/files.h"
#include "store/objects/objects.h"

namespace sandlot::image {
namespace {

constexpr uint64_t kSlowBytesPerSecond = 8 << 20;

// Nodes that start together often have the same large files, so one waits for another's upload,
// though only for one. True if the file is stored by then.
Task<bool> awaitTurn(store::Database& database, std::string name, uint64_t bytes) {
  const Duration longest = 10s + std::chrono::seconds(bytes / kSlowBytesPerSecond);
  const auto isStored = [&](store::Transaction& transaction) {
    return store::findStoredFile(transaction, name).has_value();
  };
  const bool isOurs = co_await database.write([&](store::Transaction& transaction) {
    return !isStored(transaction) && store::beginFileUpload(transaction, name, longest);
  });
  if (isOurs) co_return false;
  while (true) {
    const bool isUploading = co_await database.read([&](store::Transaction& transaction) {
      return !isStored(transaction) && store::isFileUploading(transaction, name);
    });
    if (!isUploading) co_return co_await database.read(isStored);
    co_await sleepFor(250ms);
  }
}

}  // namespace

Task<> Depot::put(std::string owner, Files files) {
  const Files missing = co_await database_.write([&](store::Transaction& transaction) {
    Files absent;
    for (const auto& [name, path] : files) {
      store::claimFile(transaction, owner, name);
      if (!store::findStoredFile(transaction, name)) absent[name] = path;
    }
    return absent;
  });
  std::vector<Task<>> uploads;
  for (const auto& [name, path] : missing) uploads.push_back(upload(owner, name, path));
  co_await allOf(std::move(uploads));
}

Task<> Depot::upload(std::string owner, std::string name, fs::path file) {
  while (uploading_.contains(name)) co_await uploaded_.wait();
  uploading_.insert(name);
  const Defer leave([&] {
    uploading_.erase(name);
    uploaded_.notify();
  });
  store::StoredFile record{name, std::string(kPrefix) + name + newId(".")};
  record.sizeBytes = co_await offload([&] { return allocatedBytes(file); });
  const bool isStored = co_await awaitTurn(database_, name, record.sizeBytes);
  if (isStored) co_return;

  const auto failure = co_await attempt(objects_.upload(record.objectKey, file));
  const bool isFirst = co_await database_.write([&](store::Transaction& transaction) {
    store::claimFile(transaction, owner, name);
    store::endFileUpload(transaction, name);
    return !failure && store::addStoredFile(transaction, record);
  });
  if (failure) throw Error(*failure);
  // If this fails, a sweep does it.
  if (!isFirst) co_await attempt(objects_.remove(record.objectKey));
}

Task<> Depot::get(std::string name, fs::path file) {
  const auto record = co_await database_.read(
      [&](store::Transaction& transaction) { return store::findStoredFile(transaction, name); });
  if (!record) throw Error(Code::NotFound, "the object store has no file " + name);
  co_await objects_.download(record->objectKey, file);
}

Task<> Depot::drop(std::string owner) {
  const auto unowned = co_await database_.write(
      [&](store::Transaction& transaction) { return store::dropFileOwner(transaction, owner); });
  for (const store::StoredFile& file : unowned) co_await objects_.remove(file.objectKey);
}

Task<std::set<std::string>> Depot::stored(std::set<std::string> names) {
  co_return co_await database_.read([&](store::Transaction& transaction) {
    std::set<std::string> found;
    for (const std::string& name : names) {
      if (store::findStoredFile(transaction, name)) found.insert(name);
    }
    return found;
  });
}

}  // namespace sandlot::image
