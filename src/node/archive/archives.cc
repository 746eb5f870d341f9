#include "node/archive/archives.h"

#include <chrono>

#include "base/log.h"
#include "image/snapshot_objects.h"
#include "node/archive/mark.h"
#include "node/console.h"

namespace sandlot::node {
namespace {

using Files = ArchiveMark::Files;

Task<> evictStowed(SandboxFolder folder) {
  co_await offload([&] {
    auto mark = ArchiveMark::read(folder);
    if (!mark || mark->files == Files::Kept) return;
    mark->files = Files::Absent;
    mark->write(folder);
    folder.removeContents();
  });
}

// It blocks.
Cache::Item cacheItemOf(const SandboxFolder& folder) {
  const auto markedAt = std::chrono::file_clock::to_sys(fs::last_write_time(folder.archiveMark()));
  return {bytesBeneath(folder.path()), std::chrono::time_point_cast<Duration>(markedAt),
          [folder] { return evictStowed(folder); }};
}

// Memory that cannot be restored must not keep the files from moving. It blocks.
std::optional<image::Snapshot> intactMemoryOf(const SandboxFolder& folder) {
  try {
    auto memory = image::Snapshot::open(folder.snapshot());
    if (memory) memory->verify();
    return memory;
  } catch (const Error& error) {
    if (!image::isUnusable(error)) throw;
    log::warning("{}: only its disk is kept: {}", folder.id(), error.what());
    return std::nullopt;
  }
}

// Puts the archive together in the folder's transit, with no copy of memory or disk. It blocks.
image::Snapshot packArchive(const SandboxFolder& folder,
                            const std::optional<image::Snapshot>& memory) {
  fs::remove_all(folder.transit());
  fs::create_directory(folder.transit());
  image::Snapshot archive(folder.transit());
  if (memory) archive.shareMemory(*memory);
  archive.addDisk(image::linkDisk(folder.disk(), image::Snapshot::diskIn(folder.transit())));
  archive.seal(Durability::Crash);
  writeFile(Console::logIn(folder.transit()), Console::readLog(folder.path()));
  return archive;
}

// Takes apart the archive in the folder's transit. It blocks.
void unpackArchive(const SandboxFolder& folder, const image::Snapshot& archive, bool withMemory) {
  const std::vector<fs::path> layers = archive.disk().layers.files();
  if (layers.size() == 1) {
    fs::rename(layers.front(), folder.disk());
    fs::permissions(folder.disk(), fs::perms::owner_read | fs::perms::owner_write);
  } else {
    archive.flattenDisk(folder.disk());
  }
  if (withMemory) {
    image::Snapshot memory(folder.snapshot());
    fs::create_directory(memory.folder());
    memory.shareMemory(archive);
    memory.seal(Durability::PowerCut);
  }
  const fs::path console = Console::logIn(archive.folder());
  if (fs::exists(console)) fs::rename(console, Console::logIn(folder.path()));
  folder.syncDisk();
}

}  // namespace

Task<> Archives::open(fs::path parent) {
  if (!cache_.isInUse()) co_return;
  const auto found = co_await offload([&] {
    std::map<std::string, Cache::Item> items;
    for (const auto& entry : fs::directory_iterator(parent)) {
      const SandboxFolder folder(entry.path());
      try {
        const auto mark = ArchiveMark::read(folder);
        if (!mark) continue;
        removeQuietly(folder.transit());
        if (mark->files == Files::Absent) folder.removeContents();
        if (mark->files == Files::Cached) items[folder.id()] = cacheItemOf(folder);
      } catch (const std::exception& error) {
        log::warning("{} is left out of the cache: {}", folder.id(), error.what());
      }
    }
    return items;
  });
  for (const auto& [id, item] : found) cache_.offer(id, item);
}

Task<> Archives::stow(SandboxFolder folder, std::string archive,
                      std::vector<std::string> releaseLayers) {
  co_await cache_.claim(folder.id());
  const auto mark = co_await offload([&] { return ArchiveMark::read(folder); });
  if (!mark || mark->archive != archive) {
    co_await complete(folder);
    co_await uploadAtRest(library_, folder, archive, releaseLayers);
  } else if (mark->files == Files::Absent) {
    co_return;
  }
  co_await leaveToCache(folder, archive);
}

Task<> Archives::leaveToCache(SandboxFolder folder, std::string archive) {
  Cache::Item item = co_await offload([&] {
    folder.syncDisk();
    ArchiveMark{archive, Files::Cached, folder.isSuspended()}.write(folder);
    return cacheItemOf(folder);
  });
  item.usedAt = now();
  cache_.offer(folder.id(), std::move(item));
  cache_.noteNewBlobs();
}

Task<bool> Archives::unstow(SandboxFolder folder, std::string archive, bool withMemory) {
  co_await cache_.claim(folder.id());
  const auto mark = co_await offload([&] { return ArchiveMark::read(folder); });
  const bool isHere = mark && mark->archive == archive && mark->files != Files::Absent &&
                      (mark->hasMemory || !withMemory);
  if (isHere) {
    co_await offload([&] {
      if (!withMemory) folder.retireSnapshot();
      folder.tidy(/*hasVm=*/false);
      ArchiveMark{archive, Files::Kept, withMemory}.write(folder);
    });
    co_return withMemory;
  }
  // What is here is stale, and need not wait for the download to make room.
  if (mark && mark->files == Files::Cached) co_await evictStowed(folder);
  co_return co_await download(folder, archive, withMemory);
}

Task<bool> Archives::reclaim(SandboxFolder folder) {
  co_await cache_.claim(folder.id());
  co_return co_await offload([&] {
    auto mark = ArchiveMark::read(folder);
    if (mark && mark->files == Files::Absent) return mark->hasMemory;
    if (mark && mark->files == Files::Cached) {
      mark->files = Files::Kept;
      mark->write(folder);
    }
    return folder.isSuspended();
  });
}

Task<> Archives::complete(SandboxFolder folder) {
  if (!cache_.isInUse()) co_return;
  co_await reclaim(folder);
  const auto mark = co_await offload([&] { return ArchiveMark::read(folder); });
  if (!mark || mark->files != Files::Absent) co_return;
  co_await download(folder, mark->archive, mark->hasMemory);
}

Task<bool> Archives::download(SandboxFolder folder, std::string archive, bool withMemory) {
  const auto parts = withMemory ? image::Parts::All : image::Parts::NoMemory;
  ArchiveMark mark{archive, Files::Absent};
  std::optional<Error> failure;
  try {
    co_await offload([&] { makePrivateFolder(folder.path()); });
    const image::Snapshot fetched =
        co_await image::downloadSnapshot(library_, archive, folder.transit(), parts);
    co_await offload([&] {
      fetched.disk().layers.verify();
      mark.hasMemory = withMemory && fetched.hasMemory();
      mark.write(folder);
      folder.removeContents();
      unpackArchive(folder, fetched, mark.hasMemory);
      mark.files = Files::Kept;
      mark.write(folder);
    });
  } catch (const std::exception&) {
    failure = Error::current();
  }
  co_await offload([&] { removeQuietly(folder.transit()); });
  if (failure) throw Error(*failure);
  co_return mark.hasMemory;
}

Task<> uploadArchive(image::Library& library, SandboxFolder folder, std::string archive,
                     std::optional<image::Snapshot> memory,
                     std::vector<std::string> releaseLayers) {
  const std::vector<fs::path> extras{Console::logIn(folder.transit())};
  std::optional<Error> failure;
  try {
    const image::Snapshot packed = co_await offload([&] { return packArchive(folder, memory); });
    co_await image::uploadSnapshot(library, archive, packed, releaseLayers, extras);
  } catch (const std::exception&) {
    failure = Error::current();
  }
  co_await offload([&] { removeQuietly(folder.transit()); });
  if (failure) throw Error(*failure);
}

Task<std::optional<vmm::Platform>> uploadAtRest(image::Library& library, SandboxFolder folder,
                                                std::string archive,
                                                std::vector<std::string> releaseLayers) {
  const auto memory = co_await offload([&] {
    if (!fs::exists(folder.disk())) throw Error(Code::NotFound, "the sandbox has no disk");
    return intactMemoryOf(folder);
  });
  co_await uploadArchive(library, folder, archive, memory, releaseLayers);
  co_return memory ? std::optional(memory->platform()) : std::nullopt;
}

}  // namespace sandlot::node
