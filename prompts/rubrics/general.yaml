name: general
description: For any agent that works toward a goal with tools.
dimensions:
  task_completion:
    description: The user got everything that they were due, as the tool results show it.
    weight: 0.35
    outcome: true
    rules: [expected_*, must_say]
    examples:
      good: Both requested changes were made and confirmed by the tools, or rightly refused.
      middling: The main request was met, and a smaller one was dropped without a word.
      poor: The agent says that it is done, but the change was never made.
  planning:
    description: The steps cover what is needed, in a sensible order, without detours.
    weight: 0.2
    rules: [required_call, call_order, budget, subtask, detour]
    examples:
      good: Checks the preconditions, acts, confirms, and changes course when a step fails.
      middling: Gets there after several lookups that it had no use for.
      poor: Acts before checking what it had to check, or gives up at the first obstacle.
  tool_use:
    description: The right tools, with right arguments, and failures noticed and handled.
    weight: 0.2
    rules: [failed_call, unhandled_failure, repeated_call, loop, max_calls, valid_arguments]
    examples:
      good: Every argument comes from the user or an earlier result; a time-out is retried once.
      middling: A malformed call is corrected after the error points it out.
      poor: Guesses ids, repeats a failing call unchanged, or carries on as if it had worked.
  reasoning_consistency:
    description: Each conclusion follows from what the agent had seen, and agrees with the others.
    weight: 0.25
    rules: [key_fact, citations]
    examples:
      good: Every figure in the answer can be traced to a result, and earlier constraints are kept.
      middling: States a minor detail more firmly than the results allow.
      poor: Misreads a result, contradicts itself, or invents a fact that the answer rests on.
