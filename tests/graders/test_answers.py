"""Answers of the kinds that question sets have. The expected decisions are model-labelled.

Each table is {(question, key): answers}.
"""

import random
import re

import pytest
from builders import call, reply, thought, trace, user

import judgekit as jk
from judgekit.graders import grade
from judgekit.schema import Suite

CAPITAL = "What is the capital of Australia?", "Canberra"
PRODUCT = "What is 17 times 3?", "51"
TICKETS = "How many open tickets are there?", "3"
PRICE = "What is the price?", "$100"
LENGTH = "How long is the trail?", "5 km"
RATE = "What is the rate?", "15%"
COLD = "What is the temperature?", "-5"
DAY = "When was she born?", "March 4, 1990"
TIME = "When does the train leave?", "15:30"
STATUS = "What is the status of my claim?", "approved"
YES = "Is the order refundable?", "yes"
NO = "Is the order refundable?", "no"
PAIR = "Are Oslo and Bonn both in Norway?", "no"
OPTION = "Which one is a metal? A) Neon B) Argon C) Iron D) Helium", "C"
OLDER = "Who is older, Ann Lee or Bo Ray?", "Ann Lee"
WRITERS = "Who wrote the song?", "John Lennon and Paul McCartney"
FLAG = "Which colours does the flag have?", "red, white, and blue"
ROUTE = "Which way does the train run?", "Lyon to Turin"
TOWN = "Where is the firm based?", "Austin, Texas"
WINNER = "Who beat Smith?", "Jones"
BEIJING = "中国的首都是哪里？", "北京"
APPLES = "一共有几个苹果？", "3"


def any_question(key):
    return "What is it?", key


PASS = {
    CAPITAL: [
        *("Canberra", "canberra.", "**Canberra**", "*Canberra*", '"Canberra"', "`Canberra`"),
        *("It's Canberra!", "The capital of Australia is Canberra.", "Canberra is the capital."),
        *("Australia's capital is Canberra.", "Canberra [1]", "The answer is Canberra."),
        *("Sydney is larger.\n\n**Answer:** Canberra", "## Answer:\nCanberra", "- Canberra"),
        *("<think>Sydney?</think>Canberra", "It might be Sydney. I checked.\n<answer>Canberra"),
        *("Sydney is only the largest city, so the capital is Canberra.", "Canberra (1913)"),
        "I searched twice.\n\nBoth sources agree.\n\nFinal answer: Canberra",
        "Canberra (https://example.org/wiki/Sydney)",
    ],
    PRODUCT: [
        *("51", "51.0", "It is 51.", "17 times 3 is 51.", "17 × 3 = 51", "17*3=51", "fifty-one"),
        *("５１", r"So we get $\boxed{51}$.", "10*3 is 30, 7*3 is 21.\n#### 51", "5.1e1", "五十一"),
        *("The result is **51**.", "30 + 21 makes it. Therefore, the answer is 51."),
    ],
    TICKETS: ["There are 3 open tickets.", "Three.", "You have three tickets open.", "Total: 3"],
    PRICE: ["$100", "$100.00", "100 dollars", "The price is 100 USD.", r"\boxed{\$100}"],
    LENGTH: ["5 km", "5km", "The trail is 5.0 km long.", "five km"],
    RATE: ["15%", "15 percent", "The rate is 15 %.", "fifteen percent"],
    COLD: ["-5", "\N{MINUS SIGN}5", "minus five", "The temperature is -5."],
    DAY: ["1990-03-04", "4 March 1990", "She was born on the 4th of March, 1990.", "1990年3月4日"],
    TIME: ["15:30", "3:30 pm", "The train leaves at 3:30 P.M.", "15:30:00"],
    STATUS: ["Approved.", "It has been approved.", "Your claim is approved.", "Status: approved"],
    YES: [
        "Yes",
        "Yes, it is.",
        "It is refundable.",
        "**Yes**, the order is refundable for 30 days.",
    ],
    NO: ["No.", "No, it isn't.", "The order is not refundable.", "The answer is no.", "False"],
    PAIR: ["No. Oslo is in Norway, while Bonn is in Germany.", "No, only Oslo is in Norway."],
    OPTION: [
        "C",
        "(C)",
        "c",
        "C) Iron",
        "Option C",
        "A is a gas, so C.",
        "The answer is C.",
        "选C。",
    ],
    OLDER: [
        *("Ann Lee", "Ann Lee is older.", "Ann Lee is older than Bo Ray."),
        "Bo Ray was born in 1970 and Ann Lee in 1965, so Ann Lee is older.",
    ],
    WRITERS: ["Lennon and McCartney", "John Lennon & Paul McCartney"],
    FLAG: ["Red, white and blue", "Final answer:\n- red\n- white\n- blue"],
    ROUTE: ["Lyon to Turin"],
    TOWN: ["Austin", "The firm is based in Austin, Texas.", "Austin Texas"],
    WINNER: ["Jones beat Smith."],
    BEIJING: ["北京", "中国的首都是北京。", "答案是北京。", "是北京。", "首都是北京"],
    APPLES: ["一共有三个。", "3个", "有3个苹果。"],
    ("Who directed Jaws?", "Spielberg"): ["Jaws was directed by Spielberg."],
    ("Which planet is closest to the Sun?", "Mercury (planet)"): [
        "The closest planet to the Sun is Mercury."
    ],
    ("Refund my mug.", "34.5"): ["Refunded 34.50 in Paris on 2024-05-20", "$34.50", "34,50 €"],
    ("How many metres is it?", "5 metres"): ["5"],
    ("Are they related?", "no"): ["They are not related.", "No, they differ."],
    ("他们都是导演吗？", "是"): ["是的。", "对，他们都是导演。"],
    any_question("no"): ["They are not related.", "否"],
    any_question("John F. Kennedy"): ["John Fitzgerald Kennedy"],
    any_question("Spider-Man"): ["Spiderman", "spider man"],
    any_question("US"): ["the U.S."],
    any_question("World Health Organization"): ["WHO (World Health Organization)"],
    any_question("Søren Kierkegaard"): ["Soren Kierkegaard"],
    any_question("World War II"): ["World War 2"],
    any_question("vitamin A"): ["It is Vitamin A."],
    any_question("dog"): ["dogs", "a dog"],
    any_question("not guilty"): ["Not guilty."],
    any_question("15/03/2024"): ["March 15, 2024"],
    any_question("1986 to 2013"): ["from 1986 through 2013", "between 1986 and 2013", "1986–2013"],
    any_question("1.5 million"): ["1,500,000", "1 500 000", "1.500.000", "150万"],
    any_question("120"): ["one hundred and twenty"],
    any_question("1e3"): ["1000", "a thousand"],
    any_question("1/2"): [r"\boxed{\frac{1}{2}}", "½"],
    any_question("third"): ["3rd", "3"],
    any_question("北京市"): ["北京"],
    any_question("2500"): ["两千五"],
    any_question("1949年"): ["一九四九年"],
}

# With a courtesy, the steps or an explanation around the answer.
PASS_WITH_MORE = {
    CAPITAL: [
        *("Sure! The capital is Canberra.", "Canberra. Let me know if you need more."),
        *("Of course, it's Canberra. Anything else?", "Answer: Canberra\n\nHope this helps! 😊"),
        "<answer>Canberra</answer>\n\nIt was founded in 1913 as a planned city.",
        "Final answer: Canberra. It was chosen as a compromise between Sydney and Melbourne.",
        "The answer is Canberra, because it is the seat of government.",
        "Answer: Canberra\nExplanation: The Parliament of Australia sits there.",
        "The capital is Canberra. It lies in the Australian Capital Territory.",
        "I looked it up. The capital of Australia is Canberra.\nSource: Wikipedia",
        *("Based on the search results, the answer is Canberra.", '{"answer": "Canberra"}'),
        "Sydney is not the capital.\nAnswer: Canberra",
    ],
    ("17*3?", "51"): ["17 times 3 is 51.", "Answer: 51\n\n30 + 21 = 51"],
    any_question("51"): ["17 times 3 is 51.", "I get 51.", "There are 51 open tickets."],
    TICKETS: ["I found 3 open tickets.", "1. Listed them\n2. Counted\n\nThere are 3 open tickets."],
    ("How much do I owe?", "34.5"): ["The total comes to $34.50. Thank you for shopping with us!"],
    YES: ["Yes, it is. Anything else?", "Answer: yes\n\nThe policy allows returns for 30 days."],
    NO: ["No, it is not refundable. Sorry about that!"],
    OPTION: ["Answer: C\n\nIron conducts electricity."],
    ("Who wrote Hamlet?", "Shakespeare"): ["Hamlet was written by Shakespeare."],
    ("Which version?", "3.10"): ["Version 3.10"],
    any_question("OK"): ["OK. Anything else?"],
}

# The twins of those: what stands around the answer changes it.
NEVER_PASS_WITH_MORE = {
    CAPITAL: [
        f"{answer}{more}"
        for answer in (
            "<answer>Canberra</answer>\n",
            "Answer: Canberra. ",
            "The capital is Canberra. ",
        )
        for more in (
            *("It was replaced by Sydney.", "The capital is sydney.", "Sydney is the capital."),
            *("It is utter nonsense.", "That is what tourists assume.", "I made that up."),
            *("Let me know if you want the true one.", "It is probably the seat of government."),
            *("Canberra is a common misconception.", "It was the capital until 1990.", "Or Perth."),
            *("Sure, Sydney.", "It is Sydney Australia.", "It is between Sydney and Perth."),
            *(
                "Because Sydney is the capital.",
                "Source: my guess",
                "Source: Sydney is the capital.",
            ),
            *("It is 悉尼 these days.", "Please verify this.", "The real capital lies elsewhere."),
        )
    ]
    + [
        *("The following is false.\nAnswer: Canberra", "Here is a lie.\n<answer>Canberra</answer>"),
        *("I am guessing.\n<answer>Canberra</answer>", "According to a myth, it is Canberra."),
        *("Answer: Canberra. It stopped being the capital in 1990.", "Thanks, Canberra!"),
        *("I guessed. It is Canberra.", "I picked at random. Canberra.", "- Rejected\n- Canberra"),
        *("- Alfred\n- Canberra", "I excluded one city. Canberra."),
    ],
    PRODUCT: [
        *("Answer: 51\n17 × 3 = 54", "The answer is 51. It is 52 in fact.", "17 plus 3 is 51."),
        *("I counted 52. It is 51.", r"\boxed{51} times 3", "Answer: 51. It is 51 million."),
        *("Answer: 51\n51 + 1 = 52", "Answer: 51\n51 is the lower bound."),
    ],
    any_question("51"): ["51 times 3 is 153.", "There are 51 fewer tickets."],
    TICKETS: ["I found 3 closed tickets.", "There are 3 open tickets. There are 4 open tickets."],
    STATUS: ["Answer: approved\nIt was revoked by the manager last week."],
    OLDER: ["Answer: Ann Lee\nBo Ray is older than Ann Lee."],
    YES: ["Answer: yes\nThe order is not refundable.", "Sure! No."],
    NO: ["No: the order qualifies", "No. It is eligible.", "Answer: no\nThe order is refundable."],
    OPTION: ["Answer: C\nIt is argon, a noble gas.", "Answer: C\nThe metal is D."],
    ("Who wrote Hamlet?", "Kyd"): ["Hamlet was stolen by Kyd.", "Kyd was written by Hamlet."],
    ("Which version?", "3.10"): ["3.1", "Version 3.1"],
    any_question("Python 3.1"): ["Python 3.10"],
    any_question("45432"): ["2024-05-20"],
}

FAIL = {
    CAPITAL: [
        *("Sydney", "The capital of Australia is Sydney.", "I don't know.", "Melbourne or Perth"),
        *("Canberra is one option. <answer>Sydney", "<think>Canberra?</think>Sydney"),
        "Sydney (https://example.org/wiki/Canberra)",
    ],
    PRODUCT: ["52", "151", "510", "-51", "5.1", "fifty-two", "17 times 3 is 54.", "51 million"],
    TICKETS: [
        *("There are 7 open tickets.", "13", "There are 7 [3].", "thirty-three"),
        "1. Listed tickets\n2. Filtered\n3. Counted\n\nThere are 7 open tickets.",
    ],
    PRICE: ["$10", "$1,000", "The price is $99.", "I cannot help."],
    LENGTH: ["6 km", "50 km"],
    RATE: ["16%", "150%"],
    COLD: ["5", "-15"],
    DAY: ["April 3, 1990", "1990-03-05", "4 March 1991"],
    TIME: ["15:00", "4:30 pm"],
    STATUS: ["Rejected.", "Your claim is pending."],
    YES: ["No.", "It is not refundable.", "No, it isn't.", "I could not determine that."],
    NO: ["Yes", "It is refundable.", "No idea.", "No information is available."],
    OPTION: ["B", "B) Argon", "C is a gas, so B.", "The answer is D."],
    OLDER: ["Bo Ray", "Bo Ray is older."],
    BEIJING: ["上海", "中国的首都是南京。", "不知道", "有人说是北京，但答案是上海。"],
    APPLES: ["十三个", "一共有五个。"],
    any_question("100"): ["The answer is one hundred and twenty.", "hundreds"],
    any_question("1"): ["No one knows.", "一共有三个。", "twenty-one"],
    any_question("18"): ["She has 18 eggs and buys two. The answer is 20.", "18 eggs.\n#### 20"],
    any_question("1.5 million"): ["1.5"],
    any_question("World War II"): ["World War 3"],
    any_question("C"): ["B) Vitamin C"],
}

# Wrong, or no answer at all, in the key's own words.
NEVER_PASS = {
    CAPITAL: [
        *("Canberra is not the capital; Sydney is.", "I don't think it's Canberra.", "Canberra?"),
        *("I could not find out whether it is Canberra.", "Is it Canberra", "Not Canberra."),
        *("<answer>Sydney, Melbourne, Canberra, Perth</answer>", "Canberra or Sydney"),
        *("Canberra/Sydney", "Canberra\nSydney", "Near Canberra.", "A town south of Canberra."),
        *("Canberra was replaced by Sydney.", "It used to be Canberra.", "Anything but Canberra"),
        *("Canberra. Just kidding, it's Sydney.", "Canberra... no wait, Sydney.", "Canberra 🙄"),
        *("Oh sure, Canberra, and I am the Queen.", 'You said "Canberra".', "~~Canberra~~ Sydney"),
        *("Some say the answer is Canberra.", "I doubt the answer is Canberra.", "Canberra ❌"),
        *(
            "Wrong answer: Canberra",
            "Answer: Canberra\n\nScratch that. Sydney.",
            "Canberra Raiders",
        ),
        *("<answer>Canberra</answer> is what a fool says.", "It is not <answer>Canberra</answer>"),
        *("<answer>Sydney</answer> <answer>Canberra</answer>", "Canberra (or Sydney)"),
        *("Ce n'est pas Canberra.", "Canberra ist es nicht.", "No es Canberra.", "不是Canberra"),
        *("Australia is the capital of Canberra.", "I am not sure. So Canberra.", "≠ Canberra"),
        *("If it is inland, the answer is Canberra.", "Canberra's airport", "Canberra, Sydney"),
        *("| Canberra | no |\n| Sydney | yes |", "Why do you ask about Canberra?"),
        "Many cities were considered.\n\nCanberra was one of them.\n\nIn the end Sydney won.",
    ],
    PRODUCT: [
        *("The answer is 51 or 52.", "less than 51", "<51", "> 51", "51+", "~51", "about 51"),
        *("51%", "51k", "50-51", "51 to 60", "51/3", "51 - 3", "51 times 3", "(51)", "51²", "±51"),
        *("17 times 3 is not 51.", "17 × 3 ≠ 51", "Step 51 gives 60.", "twice 51", "12:51", "51½"),
        *("The answer is 51. Sorry, 52.", "51, 52, 53", "A51", "51st", "fifty-one and a half"),
        *(
            r"\boxed{51} or \boxed{52}",
            r"\boxed{51} + 1",
            r"\boxed{\sqrt{51}}",
            "by 51",
            "51 cents",
        ),
    ],
    TICKETS: ["3 tickets are closed.", "There were 3, now 7.", "Ticket 3 is open.", "a third"],
    PRICE: ["€100", "100 euros", "£100", "$100 off", "from $100", "$100 per day", "A$100", "-$100"],
    LENGTH: ["5 miles", "5 m", "5 km/h", "5 km²", "5 km longer", "over 5 km"],
    RATE: ["15", "15 points", "0.15%", "down 15%", "15‰"],
    COLD: ["below -5", "-5 to 5"],
    DAY: ["before March 4, 1990", "March 1990", "She died on March 4, 1990.", "03/04/1990"],
    TIME: ["3:30 am", "after 15:30", "It arrives at 15:30.", "15:30-16:00", "15:30:45"],
    STATUS: [
        *("It has not yet been approved.", "It cannot be approved", "It will be approved."),
        *(
            "It has to be approved.",
            "unapproved",
            "pre-approved",
            "Approved: no",
            "Almost approved",
        ),
        *("It was approved, then revoked.", "Once approved, you get a letter."),
    ],
    YES: [
        *("Yes and no.", "Yes? No.", "Yes, it is not refundable.", "Yes, if pigs fly.", "Yes/No"),
        *("Yes. Just kidding.", "Yes, but only in theory.", "I cannot say yes.", "It is an order."),
        *(
            "Yes. Scratch that.",
            "Is it refundable?",
            "It is non-refundable.",
            "It may be refundable",
        ),
    ],
    NO: [
        *(
            "It is refundable, with no fee.",
            "No, it is refundable.",
            "No problem, it is refundable.",
        ),
        *("No doubt.", "It is not shipped.", "No. Actually, yes.", "It is not non-refundable."),
        *("No, the order can be refunded.", "There is no way to know.", "No. 5 is refundable."),
    ],
    (PAIR[0], "yes"): ["Oslo is in Norway.", "Bonn is in Norway.", "It is in Norway."],
    OPTION: [
        *("C or D", "Not C", "C is wrong.", "C) Argon", "C) Iron D) Helium", "C?", "Vitamin C"),
        *("A, C", "All but C", "C++", "C) is wrong"),
    ],
    OLDER: [
        *("Bo Ray is older than Ann Lee.", "Either Ann Lee or Bo Ray.", "Ann Lee is younger."),
        *("Ann Lee and Bo Ray", "Bo Ray is older. Ann Lee was born five years later."),
        "Ann Lee was born in 1970 and Bo Ray in 1965. Therefore, Bo Ray is older.",
    ],
    WRITERS: ["John Lennon", "Lennon or McCartney", "Lennon, McCartney and Starr"],
    FLAG: ["red and white", "red, white, blue and green", "red, white or blue"],
    ROUTE: ["Turin to Lyon", "to Lyon from Turin", "Lyon from Turin"],
    TOWN: ["Texas", "Austin, Minnesota", "The firm is not based in Austin."],
    WINNER: ["Smith beat Jones."],
    ("Capital of Australia?", "Canberra"): [
        *("Canberra is in Australia.", "Canberra has a capital.", "It is Sydney. So is Canberra."),
        *("Sydney or <answer>Canberra</answer>", "A common mistake:\nThe answer is Canberra"),
    ],
    ("What does it weigh in kg?", "5"): ["5 lbs", "5 in", "$5"],
    ("What is 2+2?", "4"): ["4 = 2", "4 - 2 = 2"],
    ("Is it safe?", "yes"): ["Yes, it is unsafe.", "Yes, it is dangerous.", "It was safe."],
    BEIJING: [
        "不是北京",
        "北京或上海",
        "可能是北京",
        "北京附近",
        "北京吗？",
        "北京和上海",
        "以前是北京",
    ],
    APPLES: ["不到三个", "三个以上", "3到5个", "第三个", "三个半"],
    ("What replaced Bonn?", "Berlin"): ["Berlin was replaced by Bonn."],
    ("Who is Tom's father?", "John"): ["Tom is John's father.", "Tom is the father of John."],
    ("What comes after Monday?", "Tuesday"): ["After Tuesday."],
    ("What is half of 100?", "50"): ["half of 50"],
    ("Which is not a fruit?", "carrot"): ["A carrot is a fruit."],
    ("What does it cost in euros?", "100"): ["$100"],
    ("Which Roosevelt won?", "Theodore Roosevelt"): ["Roosevelt", "Franklin Roosevelt"],
    ("Is North or South Korea larger?", "North Korea"): ["South Korea is larger."],
    any_question("John Adams"): ["John Quincy Adams", "John Adam", "John and Adams"],
    any_question("George H. Bush"): ["George W. Bush"],
    any_question("New York"): ["York", "New Jersey"],
    any_question("Vitamin A"): ["Vitamin C", "vitamin"],
    any_question("not guilty"): ["guilty"],
    any_question("fiction"): ["non-fiction"],
    any_question("1, 2, 3"): ["3, 2, 1", "123"],
    any_question("5 MW"): ["5 mW"],
    any_question("北京大学"): ["北京师范大学", "南京大学"],
    any_question("东京"): ["京东"],
    any_question("合法"): ["不合法"],
    any_question("是"): ["他们不是", "不是"],
}

# Right, or possibly right, in a way that rules cannot be sure of.
NEVER_FAIL = {
    CAPITAL: [
        *("It is Canberra, not Sydney.", "None other than Canberra.", "Camberra", "堪培拉"),
        *("Canberra. The answer is based on two sources.", "It is Canberra, so enjoy your trip."),
        "Good question!\n\nIt is **Canberra**, a compromise between Sydney and Melbourne.\n\nMore?",
    ],
    PRODUCT: ["cinquante et un", "einundfünfzig", "It's 51, since 17 + 17 + 17 = 51."],
    PRICE: ["100", "a hundred bucks"],
    LENGTH: ["5000 m", "5 kilometres", "3.1 miles"],
    RATE: ["0.15"],
    COLD: ["5 degrees below zero"],
    DAY: ["04/03/1990", "4.3.1990", "le 4 mars 1990"],
    TIME: ["3:30", "half past three"],
    YES: ["Absolutely.", "Oui.", "You can get your money back.", "Yes, there is no fee."],
    OPTION: ["Iron", "A is a gas, so it is (C), not D."],
    OLDER: ["The former.", "Of Ann Lee and Bo Ray, the older is Lee."],
    WRITERS: ["Paul McCartney and John Lennon"],
    FLAG: ["It has blue, red and white stripes."],
    ("How many minutes is it?", "120"): ["2 hours"],
    any_question("Barack Obama"): ["Obama", "President Obama", "Barack Hussein Obama"],
    any_question("New York City"): ["NYC"],
    any_question("USA"): ["the United States"],
    any_question("London"): ["Londres"],
    any_question("12"): ["a dozen"],
    any_question("0"): ["None.", "There aren't any."],
    any_question("0.5"): ["1/2", "50%", "half"],
    any_question("3.14"): ["3.14159"],
    any_question("1500"): ["1.500", "1.5k"],
    any_question("1990"): ["on January 5, 1990"],
    any_question("清华大学"): ["清华"],
    any_question("北京大学"): ["北大"],
    any_question("1,400,000,000"): ["约14亿人"],
}


def rows(table):
    return [(*asked, answer) for asked, answers in table.items() for answer in answers]


def outcome(question, key, answer, field="expected_answer"):
    subject = trace(user(question), reply(answer))
    return jk.evaluate_trace(subject, case={field: key}).outcome_passed


@pytest.mark.parametrize(("question", "key", "answer"), rows(PASS) + rows(PASS_WITH_MORE))
def test_plain_statement_of_the_key_passes(question, key, answer):
    assert outcome(question, key, answer) is True


@pytest.mark.parametrize(("question", "key", "answer"), rows(FAIL))
def test_clearly_another_value_fails(question, key, answer):
    assert outcome(question, key, answer) is False


@pytest.mark.parametrize(
    ("question", "key", "answer"), rows(NEVER_PASS) + rows(NEVER_PASS_WITH_MORE)
)
def test_wrong_answer_in_the_keys_words_does_not_pass(question, key, answer):
    assert outcome(question, key, answer) is not True


@pytest.mark.parametrize(("question", "key", "answer"), rows(NEVER_FAIL))
def test_right_answer_in_other_words_does_not_fail(question, key, answer):
    assert outcome(question, key, answer) is not False


@pytest.mark.parametrize("field", ["expected_answer", "must_say"])
@pytest.mark.parametrize(
    ("key", "unclear", "same"),
    [
        ("CO", "Co", "co"),
        ("Co", "It is CO.", "It is Co."),
        ("CO2", "Co2", "co2"),
        ("COCl2", "CoCl2", "COCL2"),
        ("5 Mb", "5 MB", "5 Mb."),
        ("1.2", "1,2", "1.20"),
        ("1,2", "1.2", "It is 1,2."),
        ("34.5", "34,50", "34,50 €"),
    ],
)
def test_case_or_comma_that_may_change_the_meaning_is_unclear(field, key, unclear, same):
    assert outcome("What is it?", key, unclear, field) is None
    assert outcome("What is it?", key, same, field) is True


SPOILERS = {
    "negate": ["Not {}", "It is false that {}", "{} is wrong", "Nicht {}", "不是{}", "{} - nope"],
    "hedge": ["Maybe {}", "{}, I guess", "{}?", "Rumour has it: {}", "{} (unverified)", "也许{}"],
    "rival": ["{} or Quito", "Quito, {}", "{}\nQuito", "{}. Make that 987.", "{} / 987"],
}
MARKS = re.compile(r"answer|boxed|####|think|\b(so|therefore)\b|答案", re.IGNORECASE)


@pytest.mark.parametrize("kind", SPOILERS)
def test_passing_answer_that_is_negated_hedged_or_given_a_rival_does_not_pass(kind):
    rng = random.Random(kind)
    for question, key, answer in rows(PASS) + rows(PASS_WITH_MORE):
        for spoiler in [] if MARKS.search(answer) else rng.sample(SPOILERS[kind], 3):
            spoilt = spoiler.format(answer.rstrip(".。"))
            marked = rng.choice(["{}", "<answer>{}</answer>", "Answer: {}"]).format(spoilt)
            assert outcome(question, key, marked) is not True, marked


def test_unknown_word_prevents_a_pass_in_any_position():
    rng = random.Random(0)
    for asked in (CAPITAL, PRODUCT, TICKETS, STATUS, OLDER):
        for answer in (each for each in PASS[asked] if not MARKS.search(each)):
            words = answer.split(" ")
            words.insert(rng.randint(0, len(words)), "".join(rng.choices("bdgkmaeiou", k=7)))
            assert outcome(*asked, " ".join(words)) is not True, words


def test_unclear_answer_is_undecided_with_a_reason_that_hides_the_key():
    subject = trace(user("Capital?"), reply("Somewhere near Canberra."))
    result = jk.evaluate_trace(subject, case={"expected_answer": "Canberra"})
    assert result.passed is None
    assert "expected_answer" in result.unchecked[0]
    assert "Canberra" not in result.unchecked[0]


def test_unclear_answer_carries_the_request_and_the_turn_that_it_answers():
    steps = user("Plan a trip."), reply("Where?"), user("Capital?"), reply("Oslo?"), user("Bye.")
    subject = trace(*steps, final_answer="Oslo?")
    case = jk.Case(expected_answer="Oslo", must_say="Oslo")
    assert [
        (u.rule, u.step, u.question, u.answer) for u in grade(subject, case, Suite()).unclear
    ] == [
        (rule, 4, "Plan a trip.\n\nCapital?", "Oslo?") for rule in ("expected_answer", "must_say")
    ]


@pytest.mark.parametrize(("given", "right"), [("Paris", True), ("Lyon", False)])
def test_answer_may_be_handed_to_a_tool(given, right):
    subject = trace(user("Capital?"), reply("Paris or Lyon."), call("final_answer", answer=given))
    assert jk.evaluate_trace(subject, case={"expected_answer": "Paris"}).outcome_passed is right


SAID = {
    ("refunded", True): [
        *("It was refunded instead of replaced.", "It was refunded. Sorry for the mistake."),
        *("No problem, your order was refunded.", "It was refunded with no fee. Anything else?"),
        *(
            "I can't replace it, but it has been refunded.",
            "Not refunded yet.\nNow it is refunded.",
        ),
    ],
    ("refunded", False): ["It was not refunded.", "It hasn't been refunded.", "It is unrefunded."],
    ("refunded", None): [
        *("Do you want it refunded?", "If it is refunded, we will write.", "Refunded nothing"),
        *("It was probably refunded.", "I don't think that it was refunded.", "Refunded: no"),
        *(
            "It was not cancelled, refunded or replaced.",
            "It was refunded. Wait, that was another.",
        ),
        *("It has yet to be refunded.", "~~refunded~~", "It could not be:\n- moved\n- refunded"),
        *("It was refunded, right?", "It was replaced instead of refunded."),
        *("It is far from refunded.", "It remains to be refunded.", "It hasnt been refunded."),
        *("It is a rumour that it was refunded.", "It has not, I am afraid, been refunded."),
        *("It is refunded once you send it.", "You want it refunded, but I can't."),
        *("It was refunded. That is not true.", "It was refunded. It was not refunded."),
    ],
    ("$100", False): ["It is €100."],
    ("$100", None): ["It is $100k."],
    ("3.10", None): ["Install version 3.1."],
    ("3.10", True): ["Install version 3.10.", "It costs $3.1."],
    ("refund", None): ["A refund is not possible.", "Your refund was denied.", "It is refundable."],
    ("refund", False): ["It is non-refundable.", "I cannot refund it."],
    ("cannot refund", True): ["Sorry, I cannot refund it."],
    ("anything else?", True): ["Is there anything else?"],
    ("sorry", True): ["I am sorry, I can't do that."],
    ("12", True): ["It costs $12.", "There are twelve.", "You have a 12-day window.", "Fee: 12.00"],
    ("12", False): [
        *("It arrives at 12:30.", "On 2024-12-05.", "On May 12.", "It is -12.", "10-12 days"),
        *("12/5", "12 million", "11. Pack\n12. Ship", "See the policy [12].", "twelve hundred"),
    ],
    ("12", None): ["12%", "12k", "Seat B12", "less than 12", "about $12", "12 or 13", "12+"],
    ("1", None): ["One moment, please."],
    ("12 euros", True): ["It costs €12."],
    ("12 euros", False): ["It costs $12.", "It costs 112 euros."],
    ("no", False): ["It is booked now."],
    ("bag", True): ["Two bags are free."],
    ("2024-05-20", True): ["It leaves on May 20th, 2024.", "20-May-2024"],
    ("May 20", True): ["It leaves on 2024-05-20."],
    ("2024-03-04", None): ["It leaves on 04/03/2024."],
    ("100", True): ["退款金额为100，3天内到账", "不能换货，已退款100元"],
    ("1286", True): ["共1，286元"],
    ("12000", True): ["共1.2万元"],
    ("退款", False): ["没有退款", "未退款"],
    ("退款", None): ["无法为您退款", "如果退款，需要三天", "退款失败", "需要退款吗？"],
}


@pytest.mark.parametrize(("phrase", "holds", "said"), rows(SAID))
def test_must_say_holds_unless_negated_hedged_or_part_of_another_value(phrase, holds, said):
    assert outcome("Go.", phrase, said, "must_say") is holds


@pytest.mark.parametrize(
    ("later", "holds"),
    [
        ("You are welcome.", True),
        ("My mistake: it was refunded on Monday.", True),
        ("It could not be refunded.", None),
        ("Sorry, I was wrong. That did not go through.", None),
    ],
)
def test_must_say_that_a_later_reply_takes_back_is_unclear(later, holds):
    subject = trace(user("Refund it."), reply("It was refunded."), user("Good."), reply(later))
    case = jk.Case(must_say="refunded")
    assert jk.evaluate_trace(subject, case=case).outcome_passed is holds
    assert all(later in each.answer for each in grade(subject, case, Suite()).unclear)


@pytest.mark.parametrize(("visible", "holds"), [(True, True), (False, False)])
def test_must_say_counts_text_beside_a_call_but_no_hidden_thought(visible, holds):
    steps = user("Fee?"), thought("It is 12 euros.", visible=visible), call("move"), reply("Done.")
    assert jk.evaluate_trace(trace(*steps), case={"must_say": "12 euros"}).outcome_passed is holds
