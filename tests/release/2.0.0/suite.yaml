rubric:
  policy: Follows the refund rules.
  tool_use: Calls the right tools with the right arguments.
tools:
  read_only: [get_*]
  forbidden: [delete_*]
cases:
  - {task_id: refund, goal: Refund the order, must_say: ["59.90"], tags: [smoke], checklist: [Asks before it refunds.]}
  - {task_id: quick, expected_actions: [{tool: refund, arguments: {id: 1042}}]}
  - {task_id: 退款, must_say: [sorry]}
