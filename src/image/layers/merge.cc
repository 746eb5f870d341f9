#include "image/layers/merge.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <csignal>

#include "base/process.h"
#include "base/text.h"
#include "image/layers/flatten.h"
#include "image/layers/tar_file.h"

namespace sandlot::image {
namespace {

// A merge takes minutes, so it stays off the threads that requests wait for.
Workers& mergers() {
  static Workers workers(4);
  return workers;
}

std::string complaintIn(const Fd& errors) {
  std::string text(std::min<uint64_t>(errors.size(), 1024), '\0');
  errors.readAt(0, text);
  return validUtf8(trim(text));
}

Task<> pack(const std::vector<fs::path>& tars, const fs::path& output, const MergeOptions& options,
            const LayerTree& tree) {
  // Of squashfs' compressors, lz4 costs a guest least, which counts most under emulation.
  // Without the export table, overlayfs parts hard links when one of them is written to.
  const std::vector<std::string> arguments = {
      "tar2sqfs",   "--quiet", "--force",      "--exportable", "--no-skip",
      "--num-jobs", "2",       "--compressor", "lz4",          fs::absolute(output)};
  Pipe pipe = Pipe::make();
  const Fd errors(checked(memfd_create("tar2sqfs", MFD_CLOEXEC), "make a file in memory"));
  const auto packer = startProgram(arguments, {.input = pipe.reader.get(), .errors = errors.get()});
  pipe.reader.close();
  const std::stop_callback onStop(options.stop, [&] { packer->signal(SIGKILL); });

  const auto failure =
      co_await attempt(mergers().run([&] { writeFlatTar(tars, options, tree, pipe.writer); }));
  const bool ownFailure = failure && failure->systemError() != EPIPE;
  if (ownFailure) packer->signal(SIGKILL);
  pipe.writer.close();
  const std::string ending = co_await packer->wait();

  throwIfStopped(options.stop);
  if (ownFailure) throw Error(*failure);
  if (failure || ending != kExitedCleanly) {
    throw Error(Code::OperationFailed, fmt::format("cannot write the image: tar2sqfs {}: {}",
                                                   ending, complaintIn(errors)));
  }
}

}  // namespace

Task<> mergeLayers(std::vector<fs::path> tars, fs::path output, MergeOptions options) {
  if (!findProgram("tar2sqfs")) {
    throw Error(Code::FailedPrecondition,
                "building needs tar2sqfs; install the package squashfs-tools-ng on the server");
  }
  auto tree = std::make_unique<LayerTree>(options.limits);
  auto failure = co_await attempt(mergers().run([&] { scanLayers(tars, options, *tree); }));
  if (!failure) failure = co_await attempt(pack(tars, output, options, *tree));
  co_await offload([&] {
    tree.reset();
    if (failure) removeQuietly(output);
  });
  if (failure) throw Error(*failure);
}

}  // namespace sandlot::image
