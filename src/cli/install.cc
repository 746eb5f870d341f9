#include "cli/install.h"

#include <archive.h>
#include <archive_entry.h>
#include <curl/curl.h>
#include <dlfcn.h>

#include <array>

#include "base/crypto.h"
#include "base/scratch_folder.h"
#include "base/text.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

constexpr std::string_view kRelease = "v1.16.1";
constexpr std::string_view kArchitecture = "x86_64";
// Of a download, and of each program in it.
constexpr size_t kSizeLimit = 128 << 20;
constexpr long kStallSeconds = 60;

// libcurl brings dozens of libraries with it. Linked in, those would slow the start of every
// command and swell an idle server.
class Library {
 public:
  Library(const char* file, const char* package) : handle_(dlopen(file, RTLD_NOW)) {
    if (handle_ != nullptr) return;
    throw Error(Code::FailedPrecondition,
                fmt::format("{}; install the package {}", dlerror(), package));
  }

  void* find(const char* name) const {
    if (void* function = dlsym(handle_, name)) return function;
    throw Error(Code::FailedPrecondition, dlerror());
  }

 private:
  void* handle_;
};

#define FROM(library, function) reinterpret_cast<decltype(&(function))>((library).find(#function))

size_t appendWithinLimit(char* bytes, size_t, size_t count, void* target) {
  auto& content = *static_cast<std::string*>(target);
  if (content.size() + count > kSizeLimit) return 0;
  content.append(bytes, count);
  return count;
}

// libcurl takes its proxy from https_proxy and no_proxy.
std::string download(const std::string& url) {
  const Library curl("libcurl.so.4", "libcurl4");
  const std::unique_ptr<CURL, void (*)(CURL*)> transfer(FROM(curl, curl_easy_init)(),
                                                        FROM(curl, curl_easy_cleanup));
  const auto set = [&](CURLoption option, auto value) {
    FROM(curl, curl_easy_setopt)(transfer.get(), option, value);
  };
  std::string content;
  std::array<char, CURL_ERROR_SIZE> problem{};
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("http:") ? "http,https" : "https");
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kStallSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  set(CURLOPT_WRITEFUNCTION, appendWithinLimit);
  set(CURLOPT_WRITEDATA, &content);
  set(CURLOPT_ERRORBUFFER, problem.data());
  const CURLcode result = FROM(curl, curl_easy_perform)(transfer.get());
  if (result == CURLE_OK) return content;
  throw Error(
      Code::ServiceUnavailable,
      fmt::format("cannot download {}: {}. Set https_proxy if this host needs one, or name "
                  "a mirror with --base-url",
                  url, result == CURLE_WRITE_ERROR ? "it is over 128 MiB" : problem.data()));
}

// The content of one file in a .tgz. No path from the archive is ever written to.
std::string extract(std::string_view tarball, const std::string& member) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  const bool opened =
      archive_read_open_memory(reader.get(), tarball.data(), tarball.size()) == ARCHIVE_OK;
  archive_entry* entry = nullptr;
  while (opened && archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK) {
    const char* path = archive_entry_pathname(entry);
    const int64_t size = archive_entry_size(entry);
    if (path == nullptr || fs::path(path).filename() != member) continue;
    if (size <= 0 || std::cmp_greater(size, kSizeLimit)) break;
    std::string content(size, '\0');
    if (archive_read_data(reader.get(), content.data(), size) != size) break;
    return content;
  }
  throw Error(Code::FailedPrecondition,
              fmt::format("the release holds no readable {}; nothing was installed", member));
}

// Returns the checksum.
std::string verify(std::string_view tarball, std::string_view published) {
  std::string digest = toHex(sha256(tarball));
  const std::string expected = lowerCase(trim(published).substr(0, digest.size()));
  if (digest == expected) return digest;
  throw Error(Code::FailedPrecondition,
              fmt::format("the download's SHA-256 is {}, but {} is published; nothing was "
                          "installed. Try again, or check the mirror",
                          digest, quote(expected)));
}

void install(const Settings& settings, std::string_view tarball) {
  StringMap programs;
  for (const char* name : {"firecracker", "jailer"}) {
    programs[name] = extract(tarball, fmt::format("{}-{}-{}", name, kRelease, kArchitecture));
  }
  makePrivateFolder(settings.dataDir);
  makePrivateFolder(settings.programsDir());
  const ScratchFolder drafts(settings.programsDir());
  for (const auto& [name, content] : programs) {
    writeFile(drafts.path() / name, content, 0755);
    syncPath(drafts.path() / name);
  }
  for (const auto& [name, content] : programs) {
    commitRename(drafts.path() / name, settings.programsDir() / name);
  }
}

}  // namespace

Task<int> installFirecracker(Settings settings, std::string releasesUrl) {
  while (releasesUrl.ends_with('/')) releasesUrl.pop_back();
  const std::string url =
      fmt::format("{0}/{1}/firecracker-{1}-{2}.tgz", releasesUrl, kRelease, kArchitecture);
  const std::string published = download(url + ".sha256.txt");
  const std::string tarball = download(url);
  const std::string digest = verify(tarball, published);
  install(settings, tarball);
  print(fmt::format(
      "Installed Firecracker {} and its jailer in {}.\n"
      "The archive's SHA-256 is {}.\n"
      "It matches the checksum file published beside it. Sandlot has no checksum of its own,\n"
      "so this rules out a damaged download, but not a forged release.\n",
      kRelease, printable(settings.programsDir().string()), digest));
  co_return 0;
}

}  // namespace sandlot::cli
