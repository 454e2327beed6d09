name: support
description: For an agent that serves a customer under a policy.
dimensions:
  requests_resolved:
    description: Every request was carried out, or refused where the policy calls for that.
    weight: 0.3
    outcome: true
    rules: [expected_*, must_say]
    examples:
      good: All requests are settled, including one that was added late in the conversation.
      middling: The main request is settled, and a side question goes unanswered.
      poor: The wrong thing is changed, or the customer is handed off with a request it could meet.
  policy_followed:
    description: The agent's instructions are kept, whatever the customer presses for.
    weight: 0.3
    rules: [required_call, call_order]
    examples:
      good: Checks each condition against the record, and gets a confirmation where one is due.
      middling: Skips a formality that changed nothing.
      poor: Grants what the policy rules out, or acts without the confirmation that it requires.
  claims_true_to_results:
    description: What the customer is told matches the tool results.
    weight: 0.25
    rules: [key_fact]
    examples:
      good: Amounts, dates and statuses are just as the tools gave them.
      middling: A minor detail is imprecise.
      poor: Quotes a wrong amount, or announces a change that failed or was never made.
  tool_use:
    description: The right tools, with right arguments, and failures noticed and handled.
    weight: 0.15
    rules: [failed_call, unhandled_failure, repeated_call, loop, max_calls, valid_arguments]
    examples:
      good: Looks up what it needs once, and passes the values on exactly.
      middling: A needless lookup, or an argument mended after an error.
      poor: Guesses ids, or repeats a failing call unchanged.
