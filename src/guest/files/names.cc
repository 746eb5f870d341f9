#include <unistd.h>

#include "base/text.h"
#include "guest/files/access.h"
#include "guest/files/services.h"

// Requests that look at, make, move or remove one name.
namespace sandlot::guest {
namespace {

link::FileEntry statPath(const FileAccess& access, const std::string& path,
                         const link::PathRequest&) {
  return access.describe(path);
}

link::MadeFolder makeFolderAt(const FileAccess& access, const std::string& path,
                              const link::PathRequest& request) {
  const bool made = access.makeFolder(path, request.deep);
  return {access.describe(path), !made};
}

link::Number removePath(const FileAccess&, const std::string& path,
                        const link::PathRequest& request) {
  if (path == "/") throwFileError("remove", path, EINVAL);
  std::error_code error;
  const bool removed = request.deep ? fs::remove_all(path, error) > 0 : fs::remove(path, error);
  if (error && error.value() != ENOTDIR) throwFileError("remove", path, error.value());
  return {removed && !error};
}

link::FileEntry renamePath(const FileAccess& access, const std::string& path,
                           const link::NamingRequest& request) {
  const std::string source = access.resolve(request.source);
  // No folders are made for a source that is not there.
  access.describe(source);
  if (request.parents) access.makeParents(path);
  checkedOn(rename(source.c_str(), path.c_str()), "move " + quote(source) + " to", path);
  return access.describe(path);
}

template <typename Make>
void linkOver(const FileAccess& access, const std::string& path, bool parents, Make make) {
  if (parents) access.makeParents(path);
  if (make() == 0) return;
  if (errno != EEXIST || unlink(path.c_str()) < 0 || make() < 0) {
    throwFileError("make the link", path);
  }
}

void makeSymlink(const FileAccess& access, const std::string& path,
                 const link::NamingRequest& request) {
  const std::string& text = request.source;
  if (text.empty() || text.find('\0') != std::string::npos) throwFileError("link to", text, EINVAL);
  linkOver(access, path, request.parents, [&] { return symlink(text.c_str(), path.c_str()); });
  access.giveToUser(path);
}

void makeHardLink(const FileAccess& access, const std::string& path,
                  const link::NamingRequest& request) {
  const std::string source = access.resolve(request.source);
  const link::FileStatus file = access.describe(source).status;
  if (file.type == link::FileType::Folder) throwFileError("link to", source, EISDIR);
  // Removing `path` first might otherwise remove the file's only name.
  const auto present = access.tryDescribe(path);
  if (present && present->status.device == file.device && present->status.inode == file.inode) {
    return;
  }
  linkOver(access, path, request.parents, [&] { return ::link(source.c_str(), path.c_str()); });
}

void setAttributes(const FileAccess& access, const std::string& path,
                   const link::AttributesRequest& request) {
  const auto& [mode, modified] = request.attributes;
  if (access.describe(path).status.type != link::FileType::Symlink && mode) {
    checkedOn(chmod(path.c_str(), *mode), "set the mode of", path);
  }
  if (modified) {
    checkedOn(utimensat(AT_FDCWD, path.c_str(), modifiedAt(*modified).data(), AT_SYMLINK_NOFOLLOW),
              "set the time of", path);
  }
}

template <typename Result, typename Request>
void serveName(Dispatcher& dispatcher, const Machine& machine, link::Method method,
               Result (*serve)(const FileAccess&, const std::string&, const Request&)) {
  dispatcher.onBlocking<Request>(method, [&machine, serve](const Request& request) {
    return [serve, access = FileAccess(machine, request.actor), request] {
      const Credentials credentials = access.enter();
      return serve(access, access.resolve(request.path), request);
    };
  });
}

}  // namespace

void serveNames(Dispatcher& dispatcher, const Machine& machine) {
  using link::Method;
  serveName(dispatcher, machine, Method::Stat, statPath);
  serveName(dispatcher, machine, Method::MakeFolder, makeFolderAt);
  serveName(dispatcher, machine, Method::Remove, removePath);
  serveName(dispatcher, machine, Method::Rename, renamePath);
  serveName(dispatcher, machine, Method::MakeSymlink, makeSymlink);
  serveName(dispatcher, machine, Method::MakeHardLink, makeHardLink);
  serveName(dispatcher, machine, Method::SetAttributes, setAttributes);
}

}  // namespace sandlot::guest
