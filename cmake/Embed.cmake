# Writes OUTPUT, a C++ file whose FUNCTION(name) returns the bytes of each of FILES.
cmake_minimum_required(VERSION 3.28...4.4)

set(code "#include <string_view>\nnamespace gpugate {\nusing namespace std::literals;\n")
string(APPEND code "// NOLINTNEXTLINE(misc-use-internal-linkage): its caller declares it.\n")
string(APPEND code "std::string_view ${FUNCTION}(std::string_view name) {\n")
foreach(file IN LISTS FILES)
  cmake_path(GET file FILENAME name)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND code "  if (name == \"${name}\") return \"${bytes}\"sv;\n")
endforeach()
file(WRITE ${OUTPUT} "${code}  return {};\n}\n}  // namespace gpugate\n")
