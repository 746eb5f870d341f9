#include "node/leftovers.h"

#include "node/guest.h"

namespace sandlot::node {

Task<> sweepLeftovers(fs::path folder) {
  const auto paths = co_await offload([&] {
    makePrivateFolder(folder);
    return std::vector<fs::path>(fs::directory_iterator(folder), {});
  });
  for (const fs::path& path : paths) {
    const bool isLink = co_await offload([&] { return fs::is_symlink(path); });
    if (!isLink) {
      const vmm::MachineSpec spec{.id = path.filename(), .folder = path};
      const auto guest = co_await Guest::adopt(spec);
      if (guest) co_await guest->destroy();
    }
    co_await offload([&] {
      std::error_code dangling;
      if (!isLink || !fs::exists(path, dangling)) removeQuietly(path);
    });
  }
}

}  // namespace sandlot::node
