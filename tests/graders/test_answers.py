"""Answers of the kinds that question sets have. The expected decisions are model-labelled."""

import pytest
from builders import call, reply, trace, user

import judgekit as jk

RIGHT = [
    ("John Fitzgerald Kennedy", "John F. Kennedy"),
    ("The film was directed by Steven Allan Spielberg in the year 1993.", "Steven Spielberg"),
    ("The president at that time, as records show, was Barack Obama.", "Barack Hussein Obama"),
    ("Booker T. Washington", "Washington"),
    ("It was none other than Mozart.", "Mozart"),
    ("Spiderman", "Spider-Man"),
    ("the U.S.", "US"),
    ("N.B.A.", "NBA"),
    ("Soren Kierkegaard", "Søren Kierkegaard"),
    ("World War 2", "World War II"),
    ("The closest one to the Sun is Mercury.", "Mercury (planet)"),
    ("Chicago", "Chicago, Illinois"),
    ("Vitamin A is the one.", "vitamin A"),
    ("dogs", "dog"),
    ("Lennon and McCartney", "John Lennon and Paul McCartney"),
    ("It is Chicago.", "Chicago, Illinois"),
    ("Yes they are not far apart", "yes"),
    ("重5千克", "5"),
    ("They were written by Paul McCartney and John Lennon.", "John Lennon and Paul McCartney"),
    ("It has blue, red and white stripes.", "red, white, and blue"),
    ("He was born on 5 January 1990 in a small town near Lyon.", "January 5, 1990"),
    ("1990-01-05", "5 Jan 1990"),
    ("March 15, 2024", "15/03/2024"),
    ("2024-03-15", "3/15/2024"),
    ("It happened in 1990, on January 5.", "1990"),
    ("on January 5, 1990", "January 5"),
    ("from 1986 through 2013", "1986 to 2013"),
    ("1969-1974", "between 1969 and 1974"),
    ("twenty-one", "21"),
    ("about 1,500,000 people", "1.5 million"),
    ("two million", "2,000,000"),
    ("more than 100 countries", "100"),
    ("Paris. The answer is based on two sources.", "Paris"),
    ("Lyon is big.\n\n**Answer:** Paris", "Paris"),
    ("Final answer:\n- Oslo\n- Bonn\n- Rome", "Oslo, Bonn, Rome"),
    ("A. Paris", "A"),
    ("B) Vitamin C", "B"),
    ("A is too small, so it is (C), not D.", "C"),
    ("选B。", "B"),
    ("They are not in the same country.", "no"),
    ("Both are American directors.", "yes"),
    ("One is 3 km long and the other is not far off. So yes.", "yes"),
    ("That is not true.", "no"),
    ("首都是北京。", "北京市"),
    ("清华", "清华大学"),
    ("一共有三个。", "3"),
    ("5个", "五个"),
    ("两千五", "2500"),
    ("一九四九年", "1949年"),
    ("1949-10-01", "1949年10月1日"),
    ("约14亿人", "1,400,000,000"),
    ("作者是杜甫、李白。", "李白和杜甫"),
    ("爱因斯坦", "阿尔伯特·爱因斯坦"),
    ("在南非开普敦", "开普敦"),
    ("中华人民共和国", "中华人民共和国"),
    ("中国", "中国"),
    ("否", "不是"),
    ("对，他们都是导演，没有例外。", "是"),
    ("他们不是同一个国家的。", "no"),
]
WRONG = [
    ("George W. Bush", "George H. Bush"),
    ("Vitamin C", "Vitamin A"),
    ("The book was written by John Doe and Jane Smith many years ago.", "John Smith"),
    ("John Smith", "John Smith and Mary Smith"),
    ("Paris is one option. <answer>Lyon", "Paris"),
    ("Texas", "Austin, Texas"),
    ("5 million", "5"),
    ("There is no way to know.", "no"),
    ("Henry", "Henry VIII"),
    ("World War I", "World War II"),
    ("guilty", "not guilty"),
    ("non-fiction", "fiction"),
    ("It isn't Paris.", "Paris"),
    ("John Lennon", "John Lennon and Paul McCartney"),
    ("red and white", "red, white, and blue"),
    ("3, 2, 1", "1, 2, 3"),
    ("May 1, 1990", "January 5, 1990"),
    ("2024-02-01", "01/02/2024"),
    ("twenty-one", "20"),
    ("5 miles", "5 km"),
    ("There are 7 [2].", "2"),
    ("Lyon (https://example.org/wiki/Paris)", "Paris"),
    ("She starts with 18 eggs and buys two. The answer is 20.", "18"),
    ("She starts with 18 eggs.\n#### 20", "18"),
    ("A is too small, so it is C.", "A"),
    ("B) Vitamin C", "C"),
    ("I could not determine whether both are.", "no"),
    ("No information is available.", "no"),
    ("That is not true.", "yes"),
    ("北京师范大学", "北京大学"),
    ("中国银行", "中国工商银行"),
    ("京东", "东京"),
    ("不合法", "合法"),
    ("合法", "不合法"),
    ("是", "不是"),
    ("他们不是", "是"),
    ("李白", "李白和杜甫"),
    ("一共有三个。", "1"),
    ("十三个", "三个"),
    ("有人说是李白，但答案是杜甫。", "李白"),
]


def outcome(answer, accepted, question="What is it?"):
    subject = trace(user(question), reply(answer))
    return jk.evaluate_trace(subject, case={"expected_answer": accepted}).outcome_passed


@pytest.mark.parametrize(("answer", "accepted"), RIGHT)
def test_another_form_of_the_answer_passes(answer, accepted):
    assert outcome(answer, accepted) is True


@pytest.mark.parametrize(("answer", "accepted"), WRONG)
def test_another_answer_in_like_words_fails(answer, accepted):
    assert outcome(answer, accepted) is False


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("Ann Lee was born in 1970 and Bo Ray in 1965. Therefore, Bo Ray is older.", False),
        ("Bo Ray is older. Ann Lee was born five years later.", False),
        ("I could not find when Ann Lee or Bo Ray was born.", False),
        ("Bo Ray was born in 1970 and Ann Lee in 1965, so Ann Lee is older.", True),
        ("Bo Ray was born in 1970. Ann Lee was born in 1965, so she is older.", True),
        ("Bo Ray was born in 1970. Ann Lee was born in 1965 and is the older one.", True),
        ("Ann Lee is older than Bo Ray.", True),
        ("Either Ann Lee or Bo Ray.", False),
        ("Of Ann Lee and Bo Ray, the older is Lee.", True),
    ],
)
def test_repeating_a_choice_of_the_question_is_not_choosing_it(answer, right):
    assert outcome(answer, "Ann Lee", "Who is older, Ann Lee or Bo Ray?") is right


@pytest.mark.parametrize(
    ("question", "answer", "accepted", "right"),
    [
        ("Where is the firm based?", "The firm is based in Soho.", "Soho, London", True),
        ("Where is the firm based?", "The firm is not based in Soho.", "Soho, London", False),
        ("Where is the firm based?", "The firm is based in Soho, NY.", "Soho, London", False),
        ("Which Roosevelt won?", "Roosevelt", "Theodore Roosevelt", False),
        ("Is North or South Korea larger?", "South Korea is larger.", "North Korea", False),
        ("他毕业于哪所大学？", "他毕业于清华。", "清华大学", True),
        ("他毕业于哪所大学？", "大学", "清华大学", False),
    ],
)
def test_words_of_the_question_count_neither_for_nor_against(question, answer, accepted, right):
    assert outcome(answer, accepted, question) is right


@pytest.mark.parametrize(("given", "right"), [("Paris", True), ("Lyon", False)])
def test_answer_may_be_handed_to_a_tool(given, right):
    subject = trace(user("Capital?"), reply("Paris or Lyon."), call("final_answer", answer=given))
    assert jk.evaluate_trace(subject, case={"expected_answer": "Paris"}).outcome_passed is right


@pytest.mark.parametrize(
    ("said", "phrase", "found"),
    [
        ("退款金额为100，3天内到账", "100", True),
        ("共1，286元", "1286", True),
        ("It is booked now.", "no", False),
        ("Two bags are free.", "bag", True),
        ("It leaves on May 20th, 2024.", "2024-05-20", True),
        ("共1.2万元", "12000", True),
    ],
)
def test_must_say_reads_clauses_short_words_and_dates(said, phrase, found):
    subject = trace(user("Go."), reply(said))
    assert jk.evaluate_trace(subject, case={"must_say": phrase}).outcome_passed is found
