#pragma once

#include <memory>
#include <vector>

#include "base/json.h"
#include "base/process.h"
#include "base/sparse.h"
#include "base/stream.h"
#include "vmm/shape.h"

namespace sandlot::vmm {

// What a VM runs on. Its memory can be restored only where all of this is the same.
struct Platform {
  std::string vmm;        // "qemu" or "firecracker"
  std::string version;    // Major and minor.
  std::string isolation;  // "kvm" or "emulated"
  std::string cpu;
  int64_t layout = 1;  // Rises when a driver gives its VMs other devices.

  bool operator==(const Platform&) const = default;
  // Whether its driver restores from SavedFiles that have patches.
  bool takesPatches() const { return vmm == "qemu"; }
  std::string describe() const;
  json::object toJson() const;
  static Platform fromJson(const json::value& value);
};

struct MachineSpec {
  std::string id;   // Unique on the host.
  fs::path folder;  // For the driver's own files, beside the caller's.
  Shape shape;
  fs::path disk;
  std::vector<fs::path> layers;  // Read-only, lowest first. The guest sees them after the disk.
  int console = -1;              // Takes the guest's console and the VMM's own messages.
};

struct BootSource {
  fs::path kernel;
  fs::path initramfs;
};

// Pages that take the place of those at the same offsets of a memory file, for one VM alone.
struct Patch {
  fs::path file;
  Extents extents;
};

// A VM's devices and memory. Other VMs may map a memory file, so a VMM must not be able to write
// it.
struct SavedFiles {
  fs::path state;
  fs::path memory;
  std::vector<Patch> patches;
};

struct SavedMemory {
  Extents extents;  // What was written.
  // Whether the rest is zero. If not, the rest is as at the last confirmed save or, before any, as
  // in the file that the VM was restored from.
  bool whole = false;
};

enum class Pages { Changed, All };

// One VMM process. It outlives this object, and the server, until destroy(). One call at a time.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual const Platform& platform() const = 0;
  virtual const std::shared_ptr<Process>& process() const = 0;

  // Both may be repeated.
  virtual Task<> pause() = 0;
  virtual Task<> resume() = 0;
  // Does what it can of the next save while the VM still runs, which shortens the pause. That save
  // must be to the same files, which nothing else may touch meanwhile.
  virtual Task<> prepareSave(SavedFiles /*files*/) { co_return; }
  // Makes the two files from a paused VM, whose disk file is then up to date. It need not sync.
  virtual Task<SavedMemory> save(SavedFiles files, Pages pages) = 0;
  Task<SavedMemory> save(SavedFiles files) { return save(std::move(files), Pages::Changed); }
  // Says that the last save was kept, so that the next may leave out what that one holds.
  virtual Task<> confirmSave() = 0;
  // A new transport to the agent. This may be called beside the others.
  virtual Task<std::unique_ptr<Stream>> dialAgent() = 0;
  // Ends the process if it still runs, and removes all that the driver made for it.
  virtual Task<> destroy() = 0;
};

// A VMM that has been started ahead of need, and holds no VM yet.
class Spare {
 public:
  virtual ~Spare() = default;

  // As Driver::restore, for the shape, layers and memory file that it was started with. Its own
  // files move to the spec's folder. Call this or destroy(), once.
  virtual Task<std::unique_ptr<Machine>> restore(MachineSpec spec, SavedFiles files) = 0;
  virtual Task<> destroy() = 0;
};

class Driver {
 public:
  virtual ~Driver() = default;

  virtual const Platform& platform() const = 0;
  // How its VMMs are confined, in a few words for people.
  virtual std::string confinement() const = 0;

  // A failure of either leaves nothing behind.
  virtual Task<std::unique_ptr<Machine>> boot(MachineSpec spec, BootSource source) = 0;
  // The VM is left paused, with its disk untouched. The files may be removed once this returns.
  virtual Task<std::unique_ptr<Machine>> restore(MachineSpec spec, SavedFiles files) = 0;

  virtual bool startsSpares() const { return false; }
  // Only if it does. The spec's disk stands in for the real one, and need only have its size.
  virtual Task<std::unique_ptr<Spare>> startSpare(MachineSpec spec, fs::path memory);
};

// What every driver passes to the guest's kernel. `link` is "serial" or "vsock".
std::string kernelArguments(const MachineSpec& spec, std::string_view link);

}  // namespace sandlot::vmm
