gpugate_folder(readers LINKS gpugate_common_model Boost::json ICU::uc re2::re2)
gpugate_folder(reports ALONE page_html.cc plots.cc verdict_junit.cc
  LINKS gpugate_common_model pantor::inja pugixml::pugixml)
file(GLOB templates CONFIGURE_DEPENDS reports/templates/*)
gpugate_embed(gpugate_formats_reports ReportTemplate ${templates})
