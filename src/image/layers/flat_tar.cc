#include <archive.h>
#include <archive_entry.h>

#include "image/layers/flatten.h"
#include "image/layers/tar_file.h"

namespace sandlot::image {
namespace {

constexpr int kBlockSize = 256 << 10;

class FlatTar {
 public:
  FlatTar(const Fd& output, const MergeOptions& options) : options_(options) {
    check(archive_write_set_format_pax_restricted(archive_.get()));
    check(archive_write_set_options(archive_.get(), "hdrcharset=BINARY,xattrheader=LIBARCHIVE"));
    check(archive_write_set_bytes_per_block(archive_.get(), kBlockSize));
    check(archive_write_set_bytes_in_last_block(archive_.get(), 1));
    check(archive_write_open_fd(archive_.get(), output.get()));
  }
  // Keeps libarchive from padding a file that was cut short.
  ~FlatTar() { archive_write_fail(archive_.get()); }

  // Writes the folders and the deletions, and notes the names of all else. `covers` is whether the
  // folder hides what lies below it anyway.
  void addFolder(const std::string& path, const TreeNode& folder, bool covers) {
    throwIfStopped(options_.stop);
    Inode inode = *folder.inode;
    if (folder.opaque && !covers) inode.attributes["trusted.overlay.opaque"] = "y";
    covers = covers || folder.opaque;
    for (const auto& [name, child] : folder.children) {
      // Without this mark, overlayfs lists the whiteouts of a folder that no other layer has.
      if (!child->inode && !covers) inode.attributes["trusted.overlay.origin"] = "";
    }
    writeHeader(path, inode);
    for (const auto& [name, child] : folder.children) {
      // AUFS kept hard links' targets in such a folder, and no mark of deletion may show.
      if (name.starts_with(".wh.")) continue;
      if (child->isFolder()) {
        addFolder(path + name + "/", *child, covers);
      } else if (child->inode) {
        File& file = files_[child->inode->origin];
        file.inode = child->inode.get();
        file.paths.push_back(path + name);
      } else if (!covers) {
        writeHeader(path + name, Inode{.mode = S_IFCHR});
      }
    }
  }

  // Takes the files in the order in which the tars hold them, so each tar is read once at most.
  void addFiles(const std::vector<fs::path>& tars) {
    std::optional<TarFile> tar;
    TarPlace next;
    for (const auto& [origin, file] : files_) {
      writeHeader(file.paths[0], *file.inode);
      if (file.inode->size > 0) {
        if (!tar || next.layer != origin.layer) {
          tar.emplace(tars[origin.layer], options_.stop);
          next = {origin.layer, 0};
        }
        for (; next.entry <= origin.entry; ++next.entry) tar->next();
        tar->read([&](std::string_view bytes) {
          check(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
        });
      }
      for (size_t index = 1; index < file.paths.size(); ++index) {
        writeHeader(file.paths[index], Inode{.mode = S_IFREG}, file.paths[0].c_str());
      }
    }
    check(archive_write_close(archive_.get()));
  }

 private:
  struct File {
    const Inode* inode = nullptr;
    std::vector<std::string> paths;
  };

  void writeHeader(const std::string& path, const Inode& inode, const char* hardLink = nullptr) {
    archive_entry* entry = archive_entry_clear(entry_.get());
    archive_entry_copy_pathname(entry, path.c_str());
    archive_entry_set_mode(entry, inode.mode);
    archive_entry_set_uid(entry, inode.uid);
    archive_entry_set_gid(entry, inode.gid);
    archive_entry_set_mtime(entry, inode.modified, 0);
    archive_entry_set_size(entry, static_cast<int64_t>(inode.size));
    archive_entry_set_rdev(entry, inode.device);
    if (!inode.link.empty()) archive_entry_copy_symlink(entry, inode.link.c_str());
    if (hardLink != nullptr) archive_entry_copy_hardlink(entry, hardLink);
    for (const auto& [name, value] : inode.attributes) {
      archive_entry_xattr_add_entry(entry, name.c_str(), value.data(), value.size());
    }
    check(archive_write_header(archive_.get(), entry));
  }

  void check(ssize_t result) const {
    if (result >= 0) return;
    const char* reason = archive_error_string(archive_.get());
    throw Error(Code::Internal, std::string("cannot write the image: ") + (reason ? reason : ""),
                archive_errno(archive_.get()));
  }

  const MergeOptions& options_;
  std::map<TarPlace, File> files_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_write_new(), archive_write_free};
  std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry_{archive_entry_new(),
                                                                  archive_entry_free};
};

}  // namespace

void writeFlatTar(const std::vector<fs::path>& tars, const MergeOptions& options,
                  const LayerTree& tree, const Fd& output) {
  FlatTar tar(output, options);
  tar.addFolder("./", tree.root(), options.role == LayerRole::Root);
  tar.addFiles(tars);
}

}  // namespace sandlot::image
