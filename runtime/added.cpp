#include "added.hpp"

#include <elf.h>

#include <cstring>
#include <mutex>
#include <vector>

#include "error.hpp"

namespace tw::host {
namespace {

// Owns what its kernel points to.
struct Entry {
  AddedKernel kernel{};
  std::string id, image;
  std::vector<double> constants;
};

std::mutex adding;

// Never destroyed: the drivers keep pointers into the images.
std::vector<Entry*>& added_entries() {
  static auto& entries = *new std::vector<Entry*>;
  return entries;
}

const Family& family_named(const char* name) {
  for (const Kernel* each = kTable.kernels; each < kTable.kernels + kTable.instance_count; ++each) {
    const Family& own = family_of(*each);
    if (std::strcmp(own.name, name) == 0 && !own.epilogue) return own;
    for (const int32_t number : each->helpers) {
      if (number < 0) continue;
      const Family& family = family_of(kTable.kernels[number]);
      if (std::strcmp(family.name, name) == 0) return family;
    }
  }
  fail(TW_UNSUPPORTED, "%s has no family %s", kTable.name, name);
}

void enter_row(Entry& entry, const tw_table_row& row) {
  if (row.helper_count != TW_MAX_HELPERS || row.constant_count < 0 || !row.family || !row.helpers) {
    fail(TW_INVALID, "the row of %s is not for this build of %s", entry.id.c_str(), kTable.name);
  }
  AddedKernel& kernel = entry.kernel;
  kernel.host_code =
      row.host_code ? static_cast<const Family*>(row.host_code) : &family_named(row.family);
  entry.constants.assign(row.constants, row.constants + row.constant_count);
  kernel.dtype = row.dtype;
  kernel.out_dtype = row.out_dtype;
  kernel.variant = row.variant;
  kernel.uses_atomics = row.uses_atomics;
  for (int role = 0; role < TW_MAX_HELPERS; ++role) {
    const int32_t helper = kernel.helpers[role] = row.helpers[role];
    kernel.helper_kernels[role] = find_added(helper);
    if (helper >= 0 && !kernel.helper_kernels[role]) fail(TW_INVALID, "no added kernel %d", helper);
  }
}

bool is_same(const Entry& a, const Entry& b) {
  const AddedKernel &x = a.kernel, &y = b.kernel;
  return a.id == b.id && x.target == y.target && x.threads == y.threads &&
         x.dynamic_lds_bytes == y.dynamic_lds_bytes && x.host_code == y.host_code &&
         std::memcmp(x.helpers, y.helpers, sizeof(x.helpers)) == 0 && a.constants == b.constants &&
         a.image == b.image;
}

bool is_whole_elf(const char* image, size_t bytes) {
  const auto holds = [&](uint64_t at, uint64_t size) { return at <= bytes && size <= bytes - at; };
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof(header));
  if (!holds(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)) ||
      !holds(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr))) {
    return false;
  }
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, image + header.e_phoff + i * sizeof(segment), sizeof(segment));
    if (!holds(segment.p_offset, segment.p_filesz)) return false;
  }
  return true;
}

}  // namespace

int32_t add_kernel(const tw_code& code) {
  // The drivers take no size, so they would read past the end of anything but a whole ELF file.
  if (!code.name || !code.image || code.image_bytes < 64 || std::memcmp(code.image, "\177ELF", 4)) {
    fail(TW_INVALID, "a kernel needs a name and a code object");
  }
  if (!is_whole_elf(static_cast<const char*>(code.image), code.image_bytes)) {
    fail(TW_INVALID, "the code object of %s is cut short", code.name);
  }
  if (code.threads < 1 || code.threads > 1024 || code.dynamic_lds_bytes < 0) {
    fail(TW_INVALID, "a block has from 1 to 1024 threads, and no negative LDS");
  }
  Entry entry;
  entry.id = code.name;
  entry.image.assign(static_cast<const char*>(code.image), code.image_bytes);
  entry.kernel.shard = entry.kernel.family = -1;
  entry.kernel.target = code.target;
  entry.kernel.threads = code.threads;
  entry.kernel.dynamic_lds_bytes = code.dynamic_lds_bytes;
  for (int32_t& helper : entry.kernel.helpers) helper = -1;
  if (code.row) enter_row(entry, *code.row);

  const std::lock_guard<std::mutex> lock(adding);
  size_t index = 0;
  while (index < added_entries().size() && !is_same(*added_entries()[index], entry)) ++index;
  if (index == added_entries().size()) {
    Entry& kept = *added_entries().emplace_back(new Entry(std::move(entry)));
    kept.kernel.id = kept.id.c_str();
    kept.kernel.constants = kept.constants.data();
    kept.kernel.image = kept.image.data();
    kept.kernel.image_bytes = kept.image.size();
  }
  return kTable.instance_count + index;
}

const AddedKernel* find_added(int32_t number) {
  if (number < kTable.instance_count) return nullptr;
  const size_t index = number - kTable.instance_count;
  const std::lock_guard<std::mutex> lock(adding);
  return index < added_entries().size() ? &added_entries()[index]->kernel : nullptr;
}

const EpilogueDeclaration* find_added_epilogue(uint64_t key) {
  const std::lock_guard<std::mutex> lock(adding);
  for (const Entry* entry : added_entries()) {
    const Family* family = entry->kernel.host_code;
    if (family && family->epilogue && family->epilogue->key == key) return family->epilogue;
  }
  return nullptr;
}

const Declaration* find_added_declaration(uint64_t key) {
  const std::lock_guard<std::mutex> lock(adding);
  for (const Entry* entry : added_entries()) {
    const Family* family = entry->kernel.host_code;
    if (family && family->declared && family->declared->key == key) return family->declared;
  }
  return nullptr;
}

}  // namespace tw::host
