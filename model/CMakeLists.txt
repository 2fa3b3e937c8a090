jobtop_library(jobtop_model
  SOURCES advice/allowed.cc advice/assess.cc advice/behaviour_rules.cc advice/evidence.cc advice/grade.cc
    advice/equipment_rules.cc advice/needs.cc advice/recommend.cc advice/request_rules.cc
    commands.cc efficiency.cc ending.cc equipment.cc facts_merge.cc inferred_run.cc job_ids.cc job_kinds.cc lustre.cc
    merge.cc node_answers.cc submissions.cc perflog.cc process_folds.cc process_query.cc
    process_selection.cc report_check.cc request_forms.cc attempts.cc run_builder.cc run_totals.cc
    advice/recommend_text.cc advice/run_standing.cc failed_tasks.cc task_ranges.cc
    timeline.cc trends.cc untracked.cc
    advice/java_rule.cc advice/memory_amount.cc advice/memory_words.cc runtimes.cc
    advice/low_use.cc advice/symptom_rules.cc progress.cc
  USES jobtop_collectors jobtop_proto)
