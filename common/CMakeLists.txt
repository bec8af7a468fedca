gpugate_folder(base ALONE child_process.cc compression.cc flags.cc secrets.cc yaml.cc
  LINKS absl::status absl::statusor absl::status_macros absl::status_builder absl::strings
        absl::str_format absl::synchronization absl::time absl::log absl::log_initialize
        absl::log_globals absl::check absl::flat_hash_map absl::flat_hash_set absl::btree
        absl::random_random absl::cleanup Boost::headers CLI11::CLI11 protobuf::libprotobuf
        re2::re2 utf8_range::utf8_validity yaml-cpp::yaml-cpp zstd::libzstd_shared)
target_compile_definitions(gpugate_common_base PRIVATE GPUGATE_VERSION="${PROJECT_VERSION}")

gpugate_folder(model ALONE packed_trial.cc policy_file.cc suite_file.cc
               LINKS gpugate_common_base gpugate_proto)
gpugate_folder(rpc ALONE http_server.cc LINKS gpugate_common_model gpugate_grpc OpenSSL::SSL)
target_include_directories(gpugate_common_rpc SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
