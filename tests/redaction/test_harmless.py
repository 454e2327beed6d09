"""What only resembles a secret stays, since a judge needs it and `no_secrets` would veto it."""

import pytest

from judgekit.redaction import Redactor
from judgekit.schema import Redaction
from tests.redaction.test_leaks import call, reply, trace_of, user

HARMLESS = [
    # Names
    *("max_tokens=4096", "token_count: 18342", "password_hint: first pet", "primary_key=order_id"),
    *(
        "passenger: Ann1985x",
        "boarding_pass=BP77x1Qz",
        "PASSWORD_MIN_LENGTH=12",
        "sort_key: a1b2c3",
    ),
    *(
        "PASSWORD_FILE=/run/secrets/db",
        "secretName: db-tls-01",
        "token_type: Bearer",
        "bypass=a1b2c3",
    ),
    *(
        "API_KEY_ID=k8x2m1",
        "password_changed_at: 2026-01-02",
        "secretary: Ann",
        "tokenizer=gpt2-xl",
    ),
    *("secret_santa: Bob", "SSH_KEY_PATH=~/.ssh/id_rsa", "public_key: AAAAC3NzaC1lZDI1"),
    *("FAIL_TO_PASS=test_a1", "monkey=a1b2c3d4", "passwordless: email", "compass: north1"),
    *("session_id: 7f3a9c2e1b4d8f60", "PWD=/srv/app2", "cache_key=user:42:a1b2c3"),
    # Vague names
    *('{"authorization": "not on file"}', '{"authorization": "AUTH-88213"}', "Pass: 12, fail: 3"),
    *('{"authorization": "basic coverage only"}', '{"credentials": "MD, FACC"}', "token: USDC"),
    *('{"credentials": ["PhD", "Board-certified"]}', '{"cookie": "snickerdoodle"}', "key: C#m"),
    *('{"key": "PROJ-1234"}', '{"Key": "photos/2026/Cat01.jpg"}', '{"session": "2026-spring"}'),
    *('{"pass": "3-day"}', '{"token": "tokenization"}', "auth: oauth2", "Cookie: chocolate chip"),
    *('{"session": {"room": "B12-North-Wing"}}', '{"key": "ArrowDown"}', '{"sell_token": "WETH"}'),
    *("Authorization: manager approval needed", '{"authorization": "2026-06-30"}'),
    '{"password": ["This field is required."], "api_key": "must be 32 characters"}',
    # Code
    *("password = get_password()", "connect(password=password)", "login(password=new_pw, n=1)"),
    *("password = form.cleaned_data['password1']", "self.password = raw_password", "token = t"),
    *(
        "password = await vault.read(path)",
        "{ password: hashedPassword, name }",
        "password: String,",
    ),
    *("token = tokens[0]", "api_key = settings.OPENAI_KEY", "password: Optional[str] = None"),
    *("if password == confirmation:", "key=lambda row: row[1]", "password = b64decode(data)"),
    *("def f(user, password):\n    return user", "if not password:\n    raise ValueError"),
    *('fields = ["username", "password", "email"]', 'fields = ("password1", "password2")'),
    *(
        "from a import (\n    user, password,\n    first, second,\n)",
        "password VARCHAR(255) NOT NULL",
    ),
    *("password: ${{ secrets.DB_PASSWORD }}", "password: !Ref DbPassword", "api_key = var.api_key"),
    *('data.get("password", "")', 'PASSWORD_FIELD = "password"', "Map<String, Token> tokens1"),
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db-1\n      key: password",
    "- name: LOG_LEVEL\n  value: debug\n- name: DB_PASSWORD\n  value: ${DB_PASSWORD}",
    *("--- PASS: TestParse2Items", "If I pass `UTC+10:00`", "All tests pass: test_a1b2"),
    *("SECRET_KEY_MIN_UNIQUE_CHARACTERS = 5", 'filter_key = "%s__%s"', "Set-Cookie: theme=dark"),
    "PasswordInput(attrs={'autocomplete': 'current-password', 'autofocus': True})",
    *("password = user1.password", "self.api_key = key", "Check the password's length."),
    *("password = user_input", "get(\n    'password',\n    fallback,\n)"),
    # Commands
    "mysql -u ann -p$db_password",
    *("mkdir -p build/out", "docker run -p 80:80 nginx", "ssh -p 22 host", "psql -p 5432 -U ann"),
    *("docker login r.test && docker run -p 80:80 app", "mysql -u root -p shop", "cp -p a b"),
    *("docker run --name mysql -p3306:3306 mysql", "redis-cli -p 6379 ping", "zip -r a.zip a"),
    *('docker login -u ann -p "$TOKEN"', "docker login --password-stdin r.test", "mysql -P 3306"),
    *("docker run --name mongo -p 27017:27017 mongo", "sort --key 2 a.txt", "pytest -k password"),
    *("find /var/lib/mysql -print", "tool --password --verbose", "mysql --port=3306"),
    # Replies
    *("Your password is incorrect", "Password: required", "Your password is temporary."),
    *("The password is optional, and the API key is missing.", "Password: Forgotten", "PIN: none"),
    *(
        "Your password must be 8-20 characters.",
        "Password: 8+ characters",
        "The secret is patience.",
    ),
    *(
        "I reset your password on 2026-01-02.",
        "Your API key is sk-****1234.",
        "The key is C major.",
    ),
    *('Click "Forgot password" and follow the link.', "Your token is valid for 3600 seconds."),
    *("Use your password to unlock.", "Your password was reset 10min ago.", "Password: (hidden)"),
    *("To reset your password:\n1. Open Settings\n2. Tap Security", "Key: Value", "Secret: butter"),
    *("Send it as `Authorization: Bearer <token>`.", "Set API_KEY=your-key-here in `.env`."),
    *("The password is **required**.", "Your password reset ticket is INC0012345."),
    *("The species is identified by 'spots'.", "Password: N/A"),
    *('{"credentials": "PharmD"}', '{"credentials": "MBChB,MRCP"}'),
    *("Returns the secret value if found.", "sec_key = base64.b64encode(os.urandom(16))"),
    *("from a import (\n    LooseCookies,\n    StrOrURL,\n)", "auth: _t.AuthType = None"),
    # Logins, markup and Kubernetes
    *("Log in with email / phone", "credentials: nurse / midwife", "login: failed:timeout"),
    '<p>Password: <a href="/p">change</a></p>',
    *(
        "credentials: MD/PhD",
        "Credentials: RN / BSN",
        "login: https://a.test/x",
        "Last login: 10:42",
    ),
    *("Log in with Google/GitHub.", "credentials: config/prod.json", "login: localhost:8080"),
    *(r"net use Z: \\srv\share /persistent:yes", r"Run net use Z: \\srv\share to map it."),
    *("token = stream", "parse(token=stream)", "token=expired", '{"token": {"text": "lambda"}}'),
    *("2001:4860:abcd:ef01:beef", "app.py:1234:case:name:value", "at 10:2345:11:12:13"),
    *("password: The one that you chose", "Password: minimum eight characters"),
    *("Your password is stored somewhere safe.", "reset password\nthen continue"),
    'Got {"data": {"mode": "sunshine"}, "kind": "ConfigMap"} and {"kind": "Secret"}',
    *("net user bob /delete", "sea_salt: 2 tsp", "salt: a pinch", "token=USDC", "SALT_ROUNDS=12"),
    *("login(password=stored_hash)", "f(password=opts.phrase)", "f(token=next_token)"),
    '<tr><td>Password:</td><td><input name="p"></td><td>Forgot?</td></tr>',
    '<label>Password:</label><input name="p"><button>Submit</button>',
    "<tr><th>Field</th><th>Type</th></tr><tr><td>password</td><td>varchar</td></tr>",
    "kind: ConfigMap\ndata:\n  mode: fast\n---\nkind: Secret\nmetadata:\n  name: db\n",
    '{"kind": "ConfigMap", "data": {"mode": "fast"}}',
    # Tables
    *("name,password_hint\nann,pet", "key,value\ncolour,red", "name,credentials\nAnn,MD"),
    *("name, email, password\nand other such things, too", "token,count\nthe,1200"),
    "| Field | Type |\n|---|---|\n| password | string |\n| email | address |",
    "| Field | Type | Key |\n+--+--+\n| password | varchar(255) | PRI |\n| email | text | MUL |",
    "| api_key | Your key for the service |\n| timeout | Seconds |",
    '{"element": "Search box on the password help page", "text": "reset"}',
    '{"rows": [["password", "varchar"], ["email", "text"]]}',
]


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_stays(text):
    redactor = Redactor(Redaction())
    assert redactor.text(text) == text
    assert redactor.found == 0


@pytest.mark.parametrize(
    "steps",
    [
        *(
            [reply("What is your password?"), user(answer)]
            for answer in (
                *("I forgot it", "No.", "Why?", "forgot", "I'd rather not say", "我忘了"),
                *("No idea, but my user id is mia_li_3668", "Send a link to ann1@a.test"),
            )
        ),
        [reply("Never share your password. What is your booking code?"), user("ZFA04Y")],
        [reply("To reset your password, please give me your user name."), user("mia_li_3668")],
        [reply("Do you need to reset your password?"), user("Affirm")],
        [reply("Which cookie would you like?"), user("snickerdoodle")],
        [reply("What is your password?"), user("No"), reply("And your city?"), user("Paris")],
        [user("What is my password?"), reply("Ask support, and quote case a1b2c3.")],
        [call("reset_password", "success", user="ann")],
        [call("look", "[3]<input type=password>"), call("input_text", index=3, text="red shoes")],
    ],
    ids=str,
)
def test_step_that_gives_no_secret_stays(steps):
    trace = trace_of(steps)
    assert Redactor(Redaction()).redact(trace) == (trace,)


@pytest.mark.parametrize("word", ["test", "admin", "postgres", "production", "1234", "2026"])
def test_common_value_is_hidden_only_where_it_is_labelled(word):
    redactor = Redactor(Redaction())
    others = (f"Fix {word}, or rm -rf {word}/", {"folder": word}, f"{word[:3]}…")
    hidden = redactor.redact(f'login(password="{word}")', {"password": word}, *others)
    placeholder = "[REDACTED:password:1]"
    assert hidden == (f'login(password="{placeholder}")', {"password": placeholder}, *others)
    assert redactor.found == 1
