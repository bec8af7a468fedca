gpugate_library(gpugate_common
  SOURCES address.cc collective.cc collective_names.cc digest.cc durations.cc files.cc median.cc message_socket.cc names.cc node_facts.cc
          patterns.cc printable_message.cc
          rank_results.cc results.cc run_settings.cc suites.cc text.cc
          units.cc
  LINKS gpugate_proto absl::status absl::statusor absl::status_macros absl::status_builder
        absl::strings absl::str_format absl::synchronization absl::time absl::log absl::check
        absl::flat_hash_map absl::flat_hash_set absl::btree absl::random_random absl::cleanup
        utf8_range::utf8_validity)
target_include_directories(gpugate_common SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})

gpugate_library(gpugate_program_support
  SOURCES endpoint.cc flags.cc program.cc
  LINKS gpugate_common CLI11::CLI11 absl::log_initialize absl::log_globals)
target_compile_definitions(gpugate_program_support PRIVATE GPUGATE_VERSION="${PROJECT_VERSION}")

gpugate_library(gpugate_yaml SOURCES suite_file.cc yaml.cc LINKS gpugate_common yaml-cpp::yaml-cpp)

gpugate_library(gpugate_policy_file SOURCES policy_file.cc
                LINKS gpugate_program_support gpugate_yaml)
