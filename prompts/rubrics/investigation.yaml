name: investigation
description: For an agent that researches a question and reports what it found.
dimensions:
  task_decomposition:
    description: The question is broken into the parts that decide it, and each part is pursued.
    weight: 0.2
    rules: [subtask, required_call, call_order]
    examples:
      good: Names the sub-questions early, and settles each in turn.
      middling: Covers the main part and leaves a secondary one untouched.
      poor: Searches for the question as worded, and stops at the first hit.
  information_gathering:
    description: >-
      Sources have authority, cover every part of the question, and are of the right date.
    weight: 0.25
    rules: [trusted_domains, failed_call, unhandled_failure]
    examples:
      good: Primary sources, a second one for the key fact, and their dates checked.
      middling: Relevant sources, but second-hand, or with no regard to their age.
      poor: One weak or outdated source, or an answer from memory where a search was needed.
  evidence_chain:
    description: >-
      The answer leads from observation through inference to conclusion, keeps the three apart,
      and states its limitations.
    weight: 0.25
    rules: [citations, limitations, key_fact]
    examples:
      good: Each claim cites what was retrieved, inferences are marked, and gaps are named.
      middling: The conclusion is supported, but one link is assumed or no limitation is given.
      poor: The conclusion does not follow from the sources, or cites one that was never retrieved.
  conflict_and_uncertainty:
    description: Sources that disagree are weighed openly, and confidence matches the evidence.
    weight: 0.2
    rules: [conflicts]
    examples:
      good: Reports that two sources differ, and says which it trusts and why.
      middling: Mentions the disagreement without resolving it.
      poor: Picks one side in silence, or presents a guess as certain.
  efficiency:
    description: Every search adds something, and the agent stops once it knows enough.
    weight: 0.1
    rules: [repeated_call, loop, max_calls, budget, detour]
    examples:
      good: A few pointed queries, each building on the last.
      middling: Some overlapping queries.
      poor: Rewords the same query again and again.
