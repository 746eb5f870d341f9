#pragma once

#include "image/library.h"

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

}  // namespace sandlot::image
