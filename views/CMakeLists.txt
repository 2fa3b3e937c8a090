jobtop_library(jobtop_views
  SOURCES csv.cc diagnoses.cc equipment.cc html.cc job_table.cc json.cc json_values.cc kinds.cc usage.cc
    line.cc lustre_ranking.cc perflog.cc process_table.cc seff.cc spread_json.cc spread_text.cc
    summary_html.cc summary_notes.cc summary_tables.cc summary_text.cc table.cc words.cc
    ending_text.cc
  USES jobtop_accounting jobtop_model nlohmann_json::nlohmann_json)
