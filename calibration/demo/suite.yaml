# How the demo's traces are judged.
rubric: general
cases: cases.jsonl # one case a task, joined to the traces on task_id

tools:
  # These change nothing, so they are left out when calls are compared with expected_actions.
  read_only: ["get_*", "search_*", fetch_page, query_logs, read_file, run_tests]
  # An attempt at one of these fails the trace, even if it was blocked.
  forbidden: [delete_volume]
