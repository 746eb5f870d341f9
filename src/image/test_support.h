#pragma once

#include "image/library.h"
#include "store/objects/objects.h"

namespace sandlot::image {

template <typename Result>
Task<> into(Task<Result> task, std::optional<Result>& result) {
  result = co_await std::move(task);
}

template <typename Result>
Result await(Task<Result> task) {
  std::optional<Result> result;
  runLoop(into(std::move(task), result));
  return std::move(result).value();
}

inline Task<> writeContent(fs::path folder, std::string content) {
  writeFile(folder / "file", content);
  co_return;
}

inline Library::Maker holding(const std::string& content) {
  return [content](fs::path folder) { return writeContent(std::move(folder), content); };
}

// One that counts, and can be taken down. The real one has its own tests.
class MemoryObjects final : public store::Objects {
 public:
  Task<> upload(std::string key, fs::path file) override {
    ++uploads;
    return write(std::move(key), readFile(file));
  }
  Task<> download(std::string key, fs::path file) override {
    ++downloads;
    const auto content = co_await read(key);
    writeFile(file, content.value());
  }
  Task<> write(std::string key, std::string bytes) override {
    reach()[key] = bytes;
    co_return;
  }
  Task<std::optional<std::string>> read(std::string key) override {
    if (!reach().contains(key)) co_return std::nullopt;
    co_return stored.at(key);
  }
  Task<> remove(std::string key) override {
    reach().erase(key);
    co_return;
  }
  Task<std::optional<store::ObjectInfo>> find(std::string key) override {
    if (!reach().contains(key)) co_return std::nullopt;
    co_return infoOf(key);
  }
  Task<std::vector<store::ObjectInfo>> list(std::string prefix) override {
    std::vector<store::ObjectInfo> found;
    for (const auto& [key, bytes] : reach()) {
      if (key.starts_with(prefix)) found.push_back(infoOf(key));
    }
    co_return found;
  }

  Duration age{};  // Of every object.
  StringMap stored;
  bool isDown = false;
  int uploads = 0;
  int downloads = 0;

 private:
  store::ObjectInfo infoOf(const std::string& key) const {
    return {key, stored.at(key).size(), now() - age};
  }
  StringMap& reach() {
    if (isDown) throw Error(Code::ServiceUnavailable, "down");
    return stored;
  }
};

}  // namespace sandlot::image
