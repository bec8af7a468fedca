#include "agent/inventory/elf.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpugate {
namespace {

constexpr uint64_t kLargestTable = uint64_t{4} << 20U;

// The section .nv_fatbin is a row of containers, one for each source file, and each of those is a
// row of entries, one for each architecture.
struct FatbinContainer {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t size;
};
struct FatbinEntry {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t size;
  uint32_t compressed_size;
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t architecture;
};
constexpr uint32_t kFatbinMagic = 0xba55ed50;
constexpr uint16_t kPtx = 1;
constexpr uint16_t kMachineCode = 2;
// Nearly every source file is built alike, and each entry is a seek on a cold disk.
constexpr int kMostEntries = 160;

std::string StringAt(const std::string& table, uint64_t offset) {
  return offset < table.size() ? table.substr(offset, table.find('\0', offset) - offset) : "";
}

}  // namespace

ElfFile::ElfFile(UniqueFd file) : file_(std::move(file)) {
  const std::string identity = Bytes(0, EI_NIDENT);
  if (identity.size() < EI_NIDENT || !identity.starts_with(ELFMAG)) return;
  is_32_bit_ = identity[EI_CLASS] == ELFCLASS32;
  const auto header = StructAt<Elf64_Ehdr>(0);
  if (is_32_bit_ || !header) return;

  const std::string table = Bytes(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
  std::vector<Elf64_Shdr> sections(table.size() / sizeof(Elf64_Shdr));
  if (header->e_shstrndx >= sections.size()) return;
  std::memcpy(sections.data(), table.data(), sections.size() * sizeof(Elf64_Shdr));
  const Elf64_Shdr& names_section = sections[header->e_shstrndx];
  const std::string names =
      Bytes(names_section.sh_offset, std::min(names_section.sh_size, kLargestTable));
  for (const Elf64_Shdr& section : sections) {
    sections_[StringAt(names, section.sh_name)] = {.offset = section.sh_offset,
                                                   .size = section.sh_size};
  }
}

std::string ElfFile::Bytes(uint64_t offset, uint64_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(
      std::max<ssize_t>(pread(file_.get(), bytes.data(), size, static_cast<off_t>(offset)), 0));
  return bytes;
}

template <typename Struct>
std::optional<Struct> ElfFile::StructAt(uint64_t offset) const {
  const std::string bytes = Bytes(offset, sizeof(Struct));
  if (bytes.size() < sizeof(Struct)) return std::nullopt;
  Struct value;
  std::memcpy(&value, bytes.data(), sizeof(Struct));
  return value;
}

std::string ElfFile::Section(std::string_view name, uint64_t limit) const {
  const auto section = sections_.find(name);
  if (section == sections_.end()) return "";
  return Bytes(section->second.offset, std::min(section->second.size, limit));
}

std::vector<std::string> ElfFile::DynamicStrings(int64_t tag) const {
  constexpr uint64_t kLargestDynamicTable = uint64_t{1} << 14U;
  constexpr uint64_t kLongestString = 4096;
  const auto section = sections_.find(".dynstr");
  if (section == sections_.end()) return {};
  const Extent& strings = section->second;
  const std::string table = Section(".dynamic", kLargestDynamicTable);
  std::vector<std::string> found;
  for (size_t offset = 0; offset + sizeof(Elf64_Dyn) <= table.size(); offset += sizeof(Elf64_Dyn)) {
    Elf64_Dyn entry;
    std::memcpy(&entry, &table[offset], sizeof(entry));
    // Each is read by itself, since a framework's table of strings has many megabytes.
    if (entry.d_tag == tag && entry.d_un.d_val < strings.size) {
      found.push_back(StringAt(Bytes(strings.offset + entry.d_un.d_val, kLongestString), 0));
    }
  }
  return found;
}

std::string ElfFile::SoName() const {
  const std::vector<std::string> names = DynamicStrings(DT_SONAME);
  return names.empty() ? "" : names.front();
}

std::vector<std::string> ElfFile::Needed() const { return DynamicStrings(DT_NEEDED); }

std::vector<std::string> ElfFile::RunPath() const {
  std::vector<std::string> lists = DynamicStrings(DT_RUNPATH);
  if (lists.empty()) lists = DynamicStrings(DT_RPATH);
  if (lists.empty()) return {};
  return absl::StrSplit(lists.front(), ':', absl::SkipEmpty());
}

std::vector<std::string> ElfFile::GpuArchitectures() const {
  const auto section = sections_.find(".nv_fatbin");
  if (section == sections_.end()) return {};
  std::set<std::pair<bool, uint32_t>> found;  // Whether it is PTX, and for what.
  uint64_t offset = section->second.offset;
  const uint64_t end = offset + section->second.size;
  for (int steps = 0; offset < end && steps < kMostEntries; ++steps) {
    const auto container = StructAt<FatbinContainer>(offset);
    // Part of a list would pass for all of it, and raise a false alarm.
    if (!container) return {};
    if (container->magic != kFatbinMagic) {
      offset += sizeof(uint64_t);  // Padding.
      continue;
    }
    offset += container->header_size;
    for (const uint64_t container_end = offset + container->size; offset < container_end; ++steps) {
      const auto entry = StructAt<FatbinEntry>(offset);
      if (!entry || entry->header_size < sizeof(FatbinEntry) || steps > 2 * kMostEntries) return {};
      if (entry->kind == kPtx || entry->kind == kMachineCode) {
        found.emplace(entry->kind == kPtx, entry->architecture);
      }
      offset += entry->header_size + entry->size;
    }
  }
  std::vector<std::string> names;
  names.reserve(found.size());
  for (const auto& [is_ptx, number] : found) {
    names.push_back(absl::StrCat(is_ptx ? "compute_" : "sm_", number));
  }
  return names;
}

}  // namespace gpugate
