#include "common/base/mapped_files.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"

namespace gpugate {
namespace {

template <typename Struct>
std::optional<Struct> ReadStruct(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Struct)) return std::nullopt;
  Struct value;
  std::memcpy(&value, &bytes[offset], sizeof(Struct));
  return value;
}

std::string BuildIdInNotes(std::string_view notes) {
  const auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
  uint64_t offset = 0;
  while (const auto note = ReadStruct<Elf64_Nhdr>(notes, offset)) {
    const uint64_t contents = offset + sizeof(Elf64_Nhdr) + padded(note->n_namesz);
    if (note->n_type == NT_GNU_BUILD_ID && contents <= notes.size())
      return absl::BytesToHexString(notes.substr(contents, note->n_descsz));
    offset = contents + padded(note->n_descsz);
  }
  return "";
}

}  // namespace

std::set<std::string> MappedFiles(std::string_view maps) {
  std::set<std::string> files;
  for (const std::string_view line : absl::StrSplit(maps, '\n')) {
    if (const size_t slash = line.find('/'); slash != std::string_view::npos)
      files.emplace(line.substr(slash));
  }
  return files;
}

std::string BuildIdOf(const std::string& path) {
  constexpr uint64_t kLargestPart = uint64_t{1} << 16U;
  const std::string start = ReadFile(path, kLargestPart).value_or("");
  const auto header = ReadStruct<Elf64_Ehdr>(start, 0);
  if (!header || !start.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64) return "";
  std::ifstream file(path, std::ios::binary);
  for (uint64_t i = 0; i < header->e_phnum; ++i) {
    const auto segment = ReadStruct<Elf64_Phdr>(start, header->e_phoff + (i * sizeof(Elf64_Phdr)));
    if (!segment || segment->p_type != PT_NOTE) continue;
    // patchelf, which wheels go through, moves the notes to the end of the file.
    std::string notes(std::min(segment->p_filesz, kLargestPart), '\0');
    file.seekg(static_cast<std::streamoff>(segment->p_offset))
        .read(notes.data(), std::ssize(notes));
    if (std::string id = BuildIdInNotes(notes); !id.empty()) return id;
  }
  return "";
}

}  // namespace gpugate
