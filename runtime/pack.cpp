#include "pack.hpp"

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "shared_object.hpp"
#include "table.hpp"

namespace tw::host {
namespace {

struct Header {
  char magic[8];  // ends in the format's version
  char id[32];
  uint64_t shards;
};

struct Entry {
  uint64_t offset, stored_bytes, bytes;
};

constexpr uint64_t kMaxCodeObjectBytes = 1ull << 30;

std::string find_own_folder() {
  Dl_info self{};
  dladdr(&kTable, &self);
  char resolved[PATH_MAX];
  const std::string path = realpath(self.dli_fname, resolved) ? resolved : self.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

// Taken at load time: a relative path would not survive a change of directory.
const std::string kFolder = find_own_folder();

struct Zstd {
  SharedObject library{"zstd", "install libzstd", {"libzstd.so.1"}};
  size_t (*decompress)(void*, size_t, const void*, size_t) = library["ZSTD_decompress"];
};

}  // namespace

const std::string& library_folder() { return kFolder; }

bool decompress(std::string_view frame, std::string& into) {
  static const Zstd zstd;
  // Each frame carries a checksum, which this verifies.
  return zstd.decompress(into.data(), into.size(), frame.data(), frame.size()) == into.size();
}

std::string read_code_object(int target, int shard) {
  const std::string path = kFolder + kTable.targets[target].pack;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail(TW_FAILED, "cannot open the pack %s: %s", path.c_str(), std::strerror(errno));

  const auto expect = [&](bool sound) {
    if (!sound) fail(TW_FAILED, "the pack %s is corrupt", path.c_str());
  };
  const auto read = [&](void* into, uint64_t offset, size_t bytes) {
    expect(fseeko(file.get(), offset, SEEK_SET) == 0 &&
           std::fread(into, bytes, 1, file.get()) == 1);
  };

  Header header;
  read(&header, 0, sizeof(header));
  expect(std::memcmp(header.magic, "TWPACK01", sizeof(header.magic)) == 0);
  if (std::memcmp(header.id, kPackIds[target], sizeof(header.id)) != 0) {
    fail(TW_FAILED, "the pack %s is from another build than its library", path.c_str());
  }
  Entry entry;
  expect(static_cast<uint64_t>(shard) < header.shards);
  read(&entry, sizeof(header) + shard * sizeof(entry), sizeof(entry));
  expect(entry.stored_bytes <= kMaxCodeObjectBytes && entry.bytes <= kMaxCodeObjectBytes);

  std::string stored(entry.stored_bytes, '\0'), image(entry.bytes, '\0');
  read(stored.data(), entry.offset, stored.size());
  expect(decompress(stored, image));
  return image;
}

}  // namespace tw::host
