gpugate_folder(access LINKS gpugate_common_rpc OpenSSL::Crypto)
gpugate_folder(store
  LINKS gpugate_formats_reports gpugate_gate gpugate_rollout_proto PostgreSQL::PostgreSQL
        SQLite3::SQLite3)
gpugate_folder(fleet LINKS gpugate_coordinator_store)
gpugate_folder(runs LINKS gpugate_coordinator_fleet)
gpugate_folder(verdicts LINKS gpugate_coordinator_runs)
gpugate_folder(schedules LINKS gpugate_coordinator_verdicts)
gpugate_folder(metrics LINKS gpugate_coordinator_fleet prometheus-cpp::core)
gpugate_folder(standby LINKS gpugate_common_rpc gpugate_coordinator_metrics Boost::headers)
gpugate_folder(http LINKS gpugate_common_base CURL::libcurl)
gpugate_folder(webhooks LINKS gpugate_coordinator_http gpugate_coordinator_store OpenSSL::Crypto re2::re2)
gpugate_folder(web LINKS gpugate_coordinator_access gpugate_coordinator_rollouts)
gpugate_folder(api
  LINKS gpugate_coordinator_web gpugate_coordinator_metrics gpugate_coordinator_schedules
        gpugate_coordinator_rollouts gpugate_coordinator_webhooks gpugate_rollout_grpc
        gRPC::grpc++_reflection prometheus-cpp::pull)

gpugate_folder(rollouts/kubernetes
  LINKS gpugate_common_rpc gpugate_coordinator_http gpugate_formats_reports)
gpugate_folder(rollouts
  LINKS gpugate_coordinator_rollouts_kubernetes gpugate_coordinator_verdicts gpugate_rollout_proto
        re2::re2)

gpugate_program(gpugate-coordinator SOURCES main.cc
                LINKS gpugate_coordinator_api gpugate_coordinator_standby)
