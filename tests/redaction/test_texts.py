import json

import pytest

from judgekit.redaction import Redactor
from judgekit.schema import Redaction

KEY = "sk-" + "proj-Ab3dEf6hIj9kLm2nOp5qRs8t"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow+/Ab\nCd==\n-----END RSA PRIVATE KEY-----"
PERSONAL = Redaction(emails=True, phones=True, cards=True)


def check(settings, template, secret, kind):
    hidden = Redactor(settings).text(template.replace("§", secret))
    assert hidden == template.replace("§", f"[REDACTED:{kind}:1]")
    assert Redactor(settings).text(hidden) == hidden


@pytest.mark.parametrize(
    ("template", "secret", "kind"),
    [
        ('{"user": "ann", "password": "§"}', "two words", "password"),
        ('Got {"password": "§"} back', r"a\"b c", "password"),
        (r'body: "{\"api_key\": \"§\"}"', "abc def", "key"),
        ("{'clientSecret': '§', 'n': 1}", "opaque", "key"),
        ("Login(user='ann', password='§')", "it is", "password"),
        ("Authorization: Bearer §\nAccept: */*", "opaque", "token"),
        ("curl -H 'Authorization: Basic §' x", "YW5uOnB3", "token"),
        ("X-Api-Key: §\r\nHost: a", "a1b2c3", "key"),
        ("Cookie: §\nHost: a", "sid=a1; theme=dark", "cookie"),
        ("https://a.test/?access_token=§&page=2", "a1b2c3", "token"),
        ("https://a.test/?key=§&page=2", "a1b2c3d4e5f6g7h8i9", "key"),
        ("postgres://ann:§@db.test/shop", "p@ss", "password"),
        ("export DB_PASSWORD=§\nDEBUG=1", "p&ss;word!", "password"),
        ("AWS_SECRET_ACCESS_KEY=§", "wJalr/K7MDENG+bPx", "key"),
        ("Server=a;Pwd=§;Database=b", "swordfish", "password"),
        ("db:\n  password: §\n  port: 1", "swordfish", "password"),
        ('os.environ["GITHUB_TOKEN"] = "§"', "opaque", "token"),
        ("login --password § --user ann", "swordfish", "password"),
        ("curl -s -u ann:§ https://a.test", "swordfish", "password"),
        ("mysql -u root -p§ shop", "swordfish", "password"),
        ("<password>§</password>", "two words", "password"),
        ("My password is §.", "hunter2", "password"),
        ("my password is § and my name is Ann", "swordfish", "password"),
        ("The password for the admin account is §, thanks", "Tr0ub4dor&3", "password"),
        ("Log in with password § please", "hunter2", "password"),
        ("Change my password to §", "N3w!pass", "password"),
        ("**API key:** §", "a1b2c3d4", "key"),
        ("我的密码是§，请登录", "abc123", "password"),
        ("PASSWORD=§", "blue.moon", "password"),
        ("password=§", "abc(123", "password"),
        ("Password for ann: §", "hunter2", "password"),
        ("Incorrect API key provided: §.", "a1b2c3d4", "key"),
        ("git clone https://§@a.test/r.git", "a1b2c3d4e5f6g7h8i9j0k", "token"),
        ("My PIN is §.", "4821", "pin"),
        ("密码：§。", "123456", "password"),
        ("jwt=§", "a1b2c3d4", "token"),
        ('{"password_plain": "§"}', "swordfish", "password"),
        ('{"private_key_b64": "§"}', "a1b2c3d4", "key"),
        *[
            ("Use § now", prefix + "a1B2" * 9, "credential")
            for prefix in ("xapp-1-", "whsec_", "lsv2_pt_", "xai-", "pplx-", "tvly-", "pypi-AgE")
        ],
        ("Use § now", f"SG.{'a1' * 11}.{'b' * 43}", "credential"),
        ("https://hooks.slack.com/services/§", "T01/B02/" + "a1B2" * 6, "credential"),
        ("用§调用", KEY, "credential"),
        ('{"api_key": "§"}', KEY, "credential"),
        ("before\n§\nafter", PEM, "credential"),
    ],
)
def test_credential_is_hidden_and_its_surroundings_stay(template, secret, kind):
    check(Redaction(), template, secret, kind)


@pytest.mark.parametrize(
    "text",
    [
        '{"max_tokens": 100, "next_page_token": "CiAKGjBp", "nextToken": "a1b2c3d4"}',
        '{"token": "ETH", "key": "colour", "has_password": "maybe", "password": null}',
        '{"prior_authorization": "PA-1234", "author": "Ann", "boarding_pass": "BP-1234"}',
        json.dumps({"properties": {"password": {"type": "string", "title": "Password"}}}),
        '{"required": ["password", "username"]}',
        "The password is incorrect. Your password is too short. The password was changed.",
        "Use your password to log in. The password is case-sensitive.",
        "Invalid token: signature has expired",
        "def login(password: str, api_key=None): connect(password=password, token=self.token)",
        'password = input("Password: ")\napi_key = os.environ["API_KEY"]',
        "PWD=/home/ann\nAPI_KEY=${API_KEY}\nPASSWORD=********",
        "The user passed 3 tests; primary key: id; task-management-and-planning-tools",
        "led_pin = 13; API_KEY = 'YOUR_API_KEY'; token = make_token(user)",
        "密码是错误的，请重置密码。",
        "Write to ann@example.com or call +1 415 555 0132.",
    ],
)
def test_harmless_text_stays(text):
    assert Redactor(Redaction()).text(text) == text


@pytest.mark.parametrize(
    ("template", "secret", "kind"),
    [
        ("Write to §.", "ann.lee+x@mail.example.com", "email"),
        ("邮箱§请查收", "li@example.cn", "email"),
        (r"to:\n§", "li@example.cn", "email"),
        ("Call §.", "+1 (415) 555-0132", "phone"),
        ("Call §, please", "415-555-0132", "phone"),
        ("Call §", "020 7946 0958", "phone"),
        ("手机§请回电", "13800138000", "phone"),
        ("座机§。", "010-12345678", "phone"),
        ("Card § 123", "4111 1111 1111 1111", "card"),
        ("Card §.", "3782-822463-10005", "card"),
        ("卡号§已绑定", "5555555555554444", "card"),
    ],
)
def test_personal_data_is_hidden_on_request(template, secret, kind):
    check(PERSONAL, template, secret, kind)


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111112 fails the Luhn check.",
        "At 2026-03-02T17:00:01+08:00, or 1772442001000, from 192.168.100.200.",
        "Paid 1234567.89 for #W2378156, item 1008292230, with react@18.2.0.",
        "The ratio is 0.4111111111111111.",
    ],
)
def test_other_numbers_are_not_taken_for_personal_data(text):
    assert Redactor(PERSONAL).text(text) == text


def test_pattern_hides_its_match_or_its_value_group():
    check(Redaction(patterns=r"EMP-\d+"), "Staff §.", "EMP-77", "pattern")
    check(Redaction(patterns=r"badge (?P<value>\d+)"), "badge §, again §", "7712", "pattern")


def test_pattern_does_not_reach_into_a_placeholder():
    check(Redaction(patterns=r"\d+|[A-Z]{5,}"), "room §", "12", "pattern")


def test_listed_field_is_found_in_plain_text():
    check(Redaction(fields="ssn"), "name: Ann\nSSN: §\n", "078-05-1120", "field")


@pytest.mark.parametrize(
    "unit",
    [
        "sk-",
        "eyJ-",
        "password=",
        "password='",
        "token: ",
        "a@",
        "://a:",
        "1 ",
        "a.",
        "…",
        "key>",
        "\\",
        "password:\n",
        "a,password\n",
        "cookie: ",
        "mysql -",
        "insert (password) values (",
    ],
)
def test_long_repetitive_text_is_searched_to_its_end(unit):
    text = f"password: hunter2\n{unit * 30_000}\nhunter2"
    assert Redactor(PERSONAL).text(text).endswith("\n[REDACTED:password:1]")
