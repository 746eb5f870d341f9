#include "image/built_in.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/embedded.h"
#include "base/process.h"
#include "base/sparse.h"

SANDLOT_EMBEDDED(agent_program)
SANDLOT_EMBEDDED(kernel_recipe)
SANDLOT_EMBEDDED(base_recipe)
SANDLOT_EMBEDDED(interpreter_recipe)
SANDLOT_EMBEDDED(interpreter_source)

namespace sandlot::image {
namespace {

constexpr vmm::Shape kBaseShape{.vcpus = 1, .memoryMib = 512, .diskMib = 4096};
constexpr vmm::Shape kInterpreterShape{.vcpus = 1, .memoryMib = 1024, .diskMib = 4096};

Task<> runRecipe(std::string_view what, std::string_view recipe, fs::path folder) {
  fmt::print(stderr, "sandlot: building {} from Debian's packages, once\n", what);
  const std::vector<std::string> arguments{"bash", "-c", std::string(recipe), "build.sh", folder};
  const Redirects toStderr{.output = STDERR_FILENO, .errors = STDERR_FILENO};
  const auto process = startProgram(arguments, toStderr);
  const std::string ending = co_await process->wait();
  if (ending != kExitedCleanly) {
    throw Error(Code::FailedPrecondition,
                fmt::format("the build of {} {}; its output is above", what, ending));
  }
}

Task<Bundle> obtainFromRecipe(Library& library, std::string kind, std::string_view what,
                              std::string_view recipe) {
  const Library::Maker make = [=](fs::path folder) { return runRecipe(what, recipe, folder); };
  co_return co_await library.obtain(kind, std::string(recipe), make);
}

Task<> makeInterpreterLayer(fs::path folder) {
  co_await offload([&] { writeFile(folder / "source.tar", interpreter_source()); });
  co_await runRecipe("the template code-interpreter-v1", interpreter_recipe(), folder);
}

// One member of a cpio archive in the "newc" format, which is what the kernel unpacks.
std::string cpioMember(std::string_view name, unsigned mode, std::string_view content) {
  const auto padded = [](std::string text) { return text.append(-text.size() % 4, '\0'); };
  const std::string header =
      fmt::format("070701{0:08x}{1:08x}{0:08x}{0:08x}{2:08x}{0:08x}{3:08x}{0:032x}{4:08x}{0:08x}",
                  0, mode, 1, content.size(), name.size() + 1);
  return padded(header + std::string(name) + '\0') + padded(std::string(content));
}

Task<> writeInitramfs(fs::path modules, fs::path folder) {
  co_await offload([&] {
    writeFile(folder / "initramfs", readFile(modules) +
                                        cpioMember("init", 0100755, agent_program()) +
                                        cpioMember("TRAILER!!!", 0, ""));
  });
}

}  // namespace

Task<Bundle> obtainKernel(Library& library) {
  return obtainFromRecipe(library, "kernel", "the guest kernel", kernel_recipe());
}

Task<BootFiles> obtainBootFiles(Library& library) {
  static const std::string agentDigest = sha256(agent_program());
  const Bundle kernel = co_await obtainKernel(library);
  const std::string modules = kernel.blobs.at("modules.cpio");
  const Library::Maker make = [&](fs::path folder) {
    return writeInitramfs(library.blob(modules), std::move(folder));
  };
  const Bundle made = co_await library.obtain("initramfs", modules + agentDigest, make);
  co_return BootFiles{kernel.blobs.at("vmlinux"), made.blobs.at("initramfs"),
                      kernel.blobs.at("modules.img")};
}

Task<Release> obtainBaseTemplate(Library& library) {
  const Bundle root =
      co_await obtainFromRecipe(library, "base", "the template base", base_recipe());
  Release release{.name = "base",
                  .layers = {root.blobs.at("root.img")},
                  .user = "user",
                  .environment = {{"LANG", "C.UTF-8"}},
                  .shape = kBaseShape,
                  .builtAt = root.madeAt,
                  .sizeBytes = root.sizeBytes};
  release.digest = release.computeDigest();
  co_return release;
}

Task<Release> obtainInterpreterTemplate(Library& library) {
  Release release = co_await obtainBaseTemplate(library);
  const std::string recipe = std::string(interpreter_recipe()).append(interpreter_source());
  const Library::Maker make = makeInterpreterLayer;
  const Bundle layer = co_await library.obtain("interpreter", recipe, make);
  release.name = "code-interpreter-v1";
  release.layers.push_back(layer.blobs.at("layer.img"));
  release.shape = kInterpreterShape;
  release.startCommand = "exec /usr/bin/python3 -P -m sandlot_interpreter";
  release.readyCommand = "curl -fsS --noproxy '*' http://127.0.0.1:49999/health";
  release.startUser = "root";
  release.builtAt = layer.madeAt;
  release.sizeBytes += layer.sizeBytes;
  release.digest = release.computeDigest();
  co_return release;
}

void createDisk(const fs::path& path, uint64_t size) {
  createSparseFile(path, size);
  // Every sandbox copies this file, so as little as possible is written. The features are spelled
  // out because a newer host's defaults may be beyond the guest's kernel.
  constexpr const char* kFeatures =
      "none,has_journal,extent,ext_attr,dir_index,dir_nlink,filetype,flex_bg,sparse_super,"
      "sparse_super2,large_file,huge_file,extra_isize,uninit_bg";
  runTool({"mke2fs", "-q", "-F", "-b", "4096", "-I", "256", "-i", "16384", "-m", "0", "-O",
           kFeatures, "-E",
           "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0,root_owner=0:0",
           path});
}

}  // namespace sandlot::image
