#include "image/depot.h"

#include "base/defer.h"
#include "base/ids.h"
#include "base/sparse.h"
#include "store/depot/files.h"
#include "store/objects/objects.h"

namespace sandlot::image {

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
  const auto known = co_await database_.read(
      [&](store::Transaction& transaction) { return store::findStoredFile(transaction, name); });
  if (known) co_return;

  store::StoredFile record{name, std::string(kPrefix) + name + newId(".")};
  co_await objects_.upload(record.objectKey, file);
  record.sizeBytes = co_await offload([&] { return allocatedBytes(file); });
  const bool isFirst = co_await database_.write([&](store::Transaction& transaction) {
    store::claimFile(transaction, owner, name);
    return store::addStoredFile(transaction, record);
  });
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
