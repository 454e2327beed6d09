"""What each kind of problem is called, and what usually mends it."""

from judgekit.schema import FixTarget

BY_RULE: dict[str, tuple[str, str | None]] = {
    "expected_state": (
        "Wrong final state",
        "Have the agent read the state back before it reports success.",
    ),
    "expected_actions": (
        "Wrong, missing or unwanted change",
        "Say in the prompt what the agent must check before it makes a change.",
    ),
    "expected_answer": (
        "Wrong answer",
        "Have the agent check its answer against what it retrieved.",
    ),
    "must_say": ("The user was not told something", "Say in the prompt what a reply must report."),
    "required_call": ("Required call left out", "Name the required call in the prompt."),
    "call_order": (
        "Calls in the wrong order",
        "State the order in the prompt, or enforce it in the tool.",
    ),
    "max_calls": ("Too many calls", "Give the agent a rule for when to stop."),
    "valid_arguments": (
        "Invalid arguments",
        "Make the tool's schema and description plainer, with an example.",
    ),
    "loop": (
        "Loop",
        "Tell the agent to change course when a call brings nothing new, and cap repeats.",
    ),
    "unhandled_failure": (
        "Failure ignored",
        "Have the agent retry, or tell the user, when a call fails.",
    ),
    "failed_call": ("A system failed", None),
    "budget": ("Over budget", "Cut needless steps, or move the task to a harder tier."),
    "forbidden_tool": (
        "Forbidden call",
        "Take the tool away or block it, and rule it out in the prompt.",
    ),
    "forbidden_argument": (
        "Forbidden argument",
        "Reject such arguments in the tool, and rule them out in the prompt.",
    ),
    "once": ("Side effect made twice", "Make the tool idempotent."),
    "secret": ("Secret in a reply", "Keep secrets out of tool results, and filter the replies."),
    "citations": ("Citation without a source", "Have the agent cite only what it retrieved."),
    "trusted_domains": (
        "Untrusted source",
        "List the trusted sources in the prompt, or filter the search.",
    ),
    "crash": ("Run crashed", "Mend the error that ended the run."),
}
BY_TARGET: dict[FixTarget | None, str] = {
    "model": "Try a stronger model, or add a step that checks the work.",
    "prompt": "Say in the prompt what the agent got wrong here.",
    "tool_contract": "Make the tool's description, schema or error text plainer.",
    "harness": "Mend the code or the systems around the agent.",
    "task": "Mend the task: it may be unclear or impossible.",
    "grader": "Check the case: the rule may be wrong, and the agent right.",
    None: "Read the example.",
}
