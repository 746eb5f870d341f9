#include "cli/templates/upload.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "api/tar/writer.h"
#include "base/crypto.h"
#include "base/text.h"
#include "cli/copy/progress.h"
#include "image/oci/sizes.h"

namespace sandlot::cli {
namespace {

namespace tar = api::tar;

// Gives the same bytes each time that it is called.
using Producer = std::function<Task<>(tar::Sink)>;

constexpr size_t kPieceSize = 256 << 10;

Task<> done() { co_return; }

Task<> pourFile(fs::path path, tar::Sink sink) {
  const Fd file = openFile(path);
  std::string piece(kPieceSize, '\0');
  while (const size_t count = file.read(piece)) {
    co_await sink(std::string_view(piece).substr(0, count));
  }
}

void listFolder(const fs::path& root, const std::string& folder, const image::IgnoreRules& ignored,
                std::vector<tar::Entry>& entries) {
  std::error_code problem;
  const std::set<fs::path> paths(fs::directory_iterator(root / folder, problem), {});
  if (problem) throwSystemError("read " + quote((root / folder).native()), problem.value());
  for (const fs::path& path : paths) {
    const std::string name = fs::path(folder) / path.filename();
    const bool wanted = !ignored.ignores(name);
    if (!wanted && !ignored.mayKeepInside(name)) continue;
    struct stat status{};
    checked(lstat(path.c_str(), &status), "read " + quote(path.native()));
    tar::Entry entry{.name = name,
                     .mode = status.st_mode & 07777,
                     .modified = Time(std::chrono::seconds(status.st_mtime))};
    if (S_ISDIR(status.st_mode)) {
      entry.type = tar::Type::Folder;
      entries.push_back(entry);
      listFolder(root, name, ignored, entries);
      if (!wanted && entries.back().name == name) entries.pop_back();
    } else if (wanted && S_ISLNK(status.st_mode)) {
      entry.type = tar::Type::Symlink;
      entry.link = fs::read_symlink(path);
      entries.push_back(entry);
    } else if (wanted && S_ISREG(status.st_mode)) {
      entry.size = status.st_size;
      entries.push_back(entry);
    }
  }
}

Task<> pourTar(const fs::path& root, const std::vector<tar::Entry>& entries, tar::Sink sink) {
  tar::Writer writer(std::move(sink));
  const tar::Sink content = [&](std::string_view bytes) { return writer.write(bytes); };
  for (const tar::Entry& entry : entries) {
    co_await writer.add(entry);
    if (entry.size > 0) co_await pourFile(root / entry.name, content);
  }
  co_await writer.finish();
}

Task<> put(ApiClient& api, const std::string& path, uint64_t size, const Producer& produce) {
  const auto call = co_await api.start("PUT", path, size);
  ProgressBar progress;
  progress.expect(size);

  const tar::Sink send = [&](std::string_view bytes) {
    progress.advance(bytes.size());
    return call->write(bytes);
  };
  auto cut = co_await attempt(produce(send));
  if (!cut) cut = co_await attempt(call->end());
  progress.finish(!cut);
  // A server that refuses hangs up early, and its answer says why.
  const bool hungUp = cut && (cut->systemError() == EPIPE || cut->systemError() == ECONNRESET);
  if (!cut || hungUp) co_await api.awaitSuccess(*call);
  if (cut) throw Error(*cut);
}

// Reads its source twice, so that it needs no room for a copy.
Task<std::string> upload(ApiClient& api, const fs::path& source, const Producer& produce) {
  Sha256 hash;
  uint64_t size = 0;
  const tar::Sink measure = [&](std::string_view bytes) {
    hash.add(bytes);
    size += bytes.size();
    return done();
  };
  co_await produce(measure);
  const std::string key = "sha256:" + toHex(hash.finish());
  const std::string path = "/template-uploads/" + key;
  try {
    co_await api.get(path);
    co_return key;
  } catch (const Error& error) {
    if (error.code() != Code::NotFound) throw;
  }
  fmt::print(stderr, "uploading {}, {}\n", quote(source.native()), image::mebibytes(size));
  co_await put(api, path, size, produce);
  co_return key;
}

}  // namespace

Task<std::string> uploadFile(Api api, fs::path file) {
  const Producer produce = [&](tar::Sink sink) { return pourFile(file, std::move(sink)); };
  co_return co_await upload(*api, file, produce);
}

Task<std::string> uploadFolder(Api api, fs::path folder, image::IgnoreRules ignored) {
  std::vector<tar::Entry> entries;
  listFolder(folder, "", ignored, entries);
  const Producer produce = [&](tar::Sink sink) {
    return pourTar(folder, entries, std::move(sink));
  };
  co_return co_await upload(*api, folder, produce);
}

}  // namespace sandlot::cli
