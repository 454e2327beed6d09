"""Forms in which a secret reaches a trace. `§` stands for the secret."""

import json

import pytest

from judgekit.redaction import Redactor
from judgekit.schema import PLACEHOLDER, Finding, Redaction, Trace

STRONG = ["made-up-Value-42", "x9Kq2mVt7Lp4Zr8w", "9f86d081884c7d659a2feaa0c55ad015"]

# These say so much that even a plain word is hidden.
CERTAIN = [
    # Names
    *("DB_PASSWORD_PROD=§", "PASSWORD_BILLING=§", "API_KEY_STAGING=§", "SECRET_KEY_BASE=§"),
    *("RABBIT_PASS=§", "PGPASSWORD=§ psql", "MYSQL_PWD=§", "NPM_TOKEN=§", "ADMIN_PW=§"),
    *("OPENAI_API_KEY_2=§", "spring.datasource.password=§", "db-password-prod: §", "dbPass: §"),
    *("clientSecretValue: '§'", "Passwort: §", "contraseña: §", "пароль: §", "psk=§"),
    *("Secret Access Key: §", "DB_PASSWORD      = §", "PASSWORD ?= §", "${DB_PASSWORD:-§}"),
    *("$env:DB_PASSWORD = '§'", "java -Ddb.password=§ -jar a.jar", "UID=sa;PWD=§;"),
    # Assignments
    *('password: str = "§"', 'password: Optional[str] = "§"', "api_key: str | None = '§'"),
    *('const apiKey: string = "§";', 'let password: &str = "§";', 'var password string = "§"'),
    *('static PASSWORD: &\'static str = "§";', 'val password: String? = "§"', 'password := "§"'),
    *('char password[] = "§";', '#define WIFI_PASSWORD "§"', 'Dim password As String = "§"'),
    *(
        'password <- "§"',
        "define('DB_PASSWORD', '§');",
        'ds.setPassword("§");',
        'password = """§"""',
    ),
    *('password: SecretStr = SecretStr("§")', 'password: str = Field(default="§")'),
    *('os.getenv("DB_PASSWORD", "§")', 'if password == "§":', "'password' => '§',"),
    *('get(url, auth=("ann", "§"))', "HTTPBasicAuth('ann', '§')", 'smtp.login(user, "§")'),
    *("ENV DB_PASSWORD §", "machine a.test login ann password §"),
    *("CREATE USER ann IDENTIFIED BY '§';", "ALTER ROLE ann WITH PASSWORD '§';"),
    "INSERT INTO users (id, name, password) VALUES (1, 'Lee, Ann', '§');",
    # Pairs and nesting
    *("- name: DB_PASSWORD\n  value: §\n", '- name: "API_KEY"\r\n  value: "§"'),
    *("- value: §\n  name: DB_PASSWORD", "- {name: DB_PASSWORD, value: §}"),
    *('Got [{"name": "DB_PASSWORD", "value": "§"}]', 'Got {"Key":"password","Value":"§"}'),
    *("ParameterKey=DBPassword,ParameterValue=§", 'name  = "DB_PASSWORD"\n  value = "§"'),
    *('<add key="ApiKey" value="§"/>', '<property name="db.password">§</property>'),
    *("<key>Password</key>\n<string>§</string>", "<name>db.password</name><value>§</value>"),
    *('<wsse:Password Type="text">§</wsse:Password>', "<password><![CDATA[§]]></password>"),
    *('<input type="password" class="wide" value="§">', "password: |\n  §\nport: 1"),
    "db:\n  password:\n    value: §\n  port: 1",
    *('- name: DB_PASSWORD # db\n  value: "§"', "- key: API_TOKEN\n  sync: false\n  value: §"),
    'variable "db_password" {\n  type    = string\n  default = "§"\n}',
    '<input value="§" class="wide" type="password">',
    # Commands
    *("gh secret set DEPLOY --body §", "net user ann § /add"),
    *("docker login -u ann -p § r.test", "podman login -p '§' r.test", "sshpass -p§ ssh -p 22 h"),
    *("docker login \\\n  -u ann \\\n  -p § r.test", "az login -u ann -p §", "mongosh -u a -p §"),
    *("redis-cli -h db -a § ping", "sqlcmd -S db -U sa -P §", "ldapsearch -D cn=a -w § -b dc=b"),
    *("mysqldump -u root -p§ shop", "zip -P § a.zip a", "7z x -p§ a.7z", "curl -su ann:§ a.test"),
    *("openssl rsa -in a.pem -passin pass:§", "keytool -list -storepass §", "smbclient -U ann%§"),
    *("htpasswd -bc .htpasswd ann §", "echo § | sudo -S ls", "echo 'ann:§' | chpasswd"),
    *("echo '§' | docker login -u ann --password-stdin", "sqlplus ann/§@db", "vault login §"),
    *("aws configure set aws_secret_access_key §", 'ConvertTo-SecureString "§" -AsPlainText'),
    *("aws ssm put-parameter --name /prod/db_password --value §", "ssh-keygen -t rsa -N '§'"),
    *("kubectl create secret generic db --from-literal=password=§", "tool --secret-string §"),
    # Browsers
    *('page.fill("#password", "§")', "await page.getByLabel('Password').fill('§');"),
    *("page.getByRole('textbox', { name: 'Password' }).fill('§')", "cy.get('#pwd').type('§')"),
    *('find_element(By.ID, "password").send_keys("§")', '- textbox "Password" [ref=e5]: §'),
    *("""page.fill('input[type="password"]', '§')""", 'Type "§" into the password field'),
    # Tables
    *("user,password,role\nann,§,admin", '"user","password"\r\n"Lee, Ann","§"\r\n'),
    *("id;api_key\n1;§", "user\tpassword\nann\t§", "1|x\n\nid|password\n1|§"),
    "| User | Password |\n|---|---|\n| ann | `§` |",
    "+----+----------+\n| id | password |\n+----+----------+\n|  1 | § |\n+----+----------+",
    " id | password\n----+---------\n  1 | §\n(1 row)",
    "id  password\n--  --------\n1   §",
    " password\n----------\n §\n(1 row)",
    "┌────┬──────────┐\n│ id │ password │\n├────┼──────────┤\n│ 1  │ § │\n└────┴──────────┘",
    r'stdout: "user,password\nann,§\n"',
    *("\ufeffpassword,user\n§,ann", "     1\tuser,password\n     2\tann,§"),
    *("Users,,\nid,password,\n1,§,\n\nDone", "id, password\n\n1, §", "id,password\r1,§"),
    # Markup
    "<table><tr><th>User</th><th>Password</th></tr><tr><td>ann</td><td>§</td></tr></table>",
    '<tr>\n <th>Id</th>\n <th>API key</th>\n</tr>\n<tr>\n <td></td>\n <td class="k"><b>§</b></td>',
    *("<tr><td>Password:</td><td>§</td></tr>", "<p><b>Password:</b> <code>§</code></p>"),
    *("\x1b[1mpassword:\x1b[0m §", "{&quot;password&quot;:&quot;§&quot;}", "password%3D§%26a%3D1"),
    # Kubernetes
    "kind: Secret\nmetadata:\n  name: db\nstringData:\n  username: ann\n  db: §\ntype: Opaque",
    "items:\n- apiVersion: v1\n  data:\n    a: b1\n  kind: ConfigMap\n"
    '- apiVersion: v1\n  data:\n    db: "§" # live\n  kind: Secret\n',
    "     1\tkind: Secret\n     2\tstringData:\n     3\t  db: §",
    '@@ -1 +1 @@\n kind: Secret\n+stringData:\n+  "db": §',
    "     7→- name: DB_PASSWORD\n     8→  value: §",
    "<tr><th>Password</th><td>§</td></tr><tr><th>Plan</th><td>Gold</td></tr>",
    # Logins
    *("the credentials are bob:§.", "The login is bob / §", "Log in with `bob:§`", "pw: §"),
    *(r"net use Z: \\srv\share § /user:bob", r"net use \\srv\c$ /user:corp\bob §", "HASH_SALT=§"),
    *("net user bob §", "cmdkey /add:srv /user:bob /pass:§", "ann:§@tcp(db:3306)/shop"),
    *("jdbc:oracle:thin:ann/§@db", "wpa_passphrase home §", "sudo -S ls <<< §", "f(password=§)"),
    *('getConnection(url, "ann", "§")', "define('NONCE_SALT', '§');", "security_answer: §"),
    # Sentences
    *("Your password has been reset to §.", "The new password is **§**", "The password is `§`."),
]
# These hide only a value that looks like a secret.
LIKELY = [
    *(
        "my password's §",
        "password - §",
        "Password — §",
        "login: bob/§",
        "The secret value is §.",
        "hash_salt: §",
    ),
    *("<dl><dt>Password</dt><dd>§</dd></dl>", "<label>API key</label><span>§</span>"),
    *("AZURE_STORAGE_KEY=§", "DD_KEY: §", "password_billing: §", "token_github = '§'", "key=§"),
    *("session=§", "JSESSIONID=§", "pass: §", "credentials: §", "cookie: §", "GH_PAT=§"),
    *("Authorization: §", "Authorization: SSWS §", "X-Auth: §", "requirepass §", "creds='§'"),
    *("secrets:\n  stripe: §\nport: 1", "api_keys:\n- §\n", 'API_KEYS = ["§"]', "Password:\n§"),
    *("name,value\nhost,db\npassword,§", "| Setting | Value |\n|--|--|\n| API key | § |"),
    *(
        "-[ RECORD 1 ]--\nid       | 1\npassword | §",
        "NAME   TOKEN\nci     §",
        "user, password\na, §",
    ),
    *("  user  password\n0  ann  §", "pairs: [('password', '§')]", "Here is the token: §"),
    *("Your API key is:\n\n```\n§\n```", "I typed § into the password box", "Recovery code: §"),
]
DATA = [
    {"SecretString": "§"},
    {"kind": "Secret", "metadata": {"name": "db"}, "stringData": {"user": "ann", "db": "§"}},
    {"user": "ann", "pass": "§"},
    {"Name": "/prod/db/password", "Type": "SecureString", "Value": "§"},
    {"ParameterKey": "DBPassword", "ParameterValue": "§"},
    {"element": "Password input field on the login page", "ref": "e5", "text": "§"},
    {"selector": "input[name='password']", "value": "§"},
    {"fields": [{"name": "Confirm password", "type": "textbox", "value": "§"}]},
    {"type": "password", "value": "§"},
    {"columns": ["id", "password"], "rows": [[1, "§"]]},
    {"values": [["user", "password"], ["ann", "§"]]},
    {"argv": ["docker", "login", "-u", "ann", "-p", "§"]},
    {"stdout": "user,password\nann,§\n"},
]


def user(text):
    return {"kind": "user", "text": text}


def reply(text):
    return {"kind": "reply", "text": text}


def call(tool, result=None, **arguments):
    return {"kind": "tool_call", "tool": tool, "arguments": arguments, "result": result}


def trace_of(steps):
    return Trace(id="t", steps=[{"index": n, **step} for n, step in enumerate(steps, 1)])


def assert_only_the_secret_is_hidden(template, secret):
    hidden = Redactor(Redaction()).text(template.replace("§", secret))
    assert PLACEHOLDER.sub("§", hidden) == template
    assert Redactor(Redaction()).text(hidden) == hidden


@pytest.mark.parametrize("template", CERTAIN)
def test_any_value_is_hidden_in_a_certain_place(template):
    for secret in (*STRONG, "sunshine", "Tr0ub4dor!3"):
        assert_only_the_secret_is_hidden(template, secret)


@pytest.mark.parametrize("template", LIKELY)
def test_value_that_looks_secret_is_hidden_under_a_vague_name(template):
    for secret in STRONG:
        assert_only_the_secret_is_hidden(template, secret)


@pytest.mark.parametrize("secret", ["12345abc", "ADMIN123", "a1b2.c3d4.efg"])
@pytest.mark.parametrize("template", ["token=§", "my password is §.", "use password § now"])
def test_secret_that_resembles_other_data_is_hidden(template, secret):
    assert_only_the_secret_is_hidden(template, secret)


@pytest.mark.parametrize(
    "template",
    [
        *("token=§", "GET /a?token=§&page=2", "export TOKEN=§", "token: §", 'f(token="§")'),
        *('{"token": "§"}', "login --token §", "pass=§", "auth=§", "csrf_token=§"),
        *("Authorization: Token §", "requirepass §", "machine a.test\n login ann\n password §"),
        *("db.test:5432:shop:ann:§", "a\n*:*:*:ann:§\n", 'echo "db:5432:*:ann:§" >> ~/.pgpass'),
        'Output:\n{"apiVersion": "v1", "data": {"db": "§"}, "kind": "Secret"}\nexit 0',
        r'last-applied: "{\"kind\":\"Secret\",\"stringData\":{\"db\":\"§\"}}"',
        "kind: Secret\ndata: {db: §}",
    ],
)
def test_plain_word_is_hidden_in_a_setting_or_a_file_of_passwords(template):
    for secret in ("sunshine", *STRONG):
        assert_only_the_secret_is_hidden(template, secret)


@pytest.mark.parametrize(
    "template", ["password: §\nuser: ann", "PASSWORD=§", "passphrase = §", "My passphrase is §."]
)
def test_passphrase_without_quotes_is_hidden(template):
    assert_only_the_secret_is_hidden(template, "correct horse battery staple")


def test_hash_and_column_after_a_single_space_are_hidden():
    assert_only_the_secret_is_hidden("root:§:19000:0:::", "$6$salt$Ab3dEf6hIj9kLm2nOp5qRs8t")
    assert_only_the_secret_is_hidden("user password\nann §", "hunter22")


@pytest.mark.parametrize("copy", ["aHVudGVyMjI=", "aHVudGVyMjIK", "68756e7465723232"])
def test_secret_is_hidden_where_it_is_encoded(copy):
    assert copy not in Redactor(Redaction()).text(f"password=hunter22 gives {copy}")
    assert copy in Redactor(Redaction()).text(f"password=another22 gives {copy}")


@pytest.mark.parametrize("secret", ["$uperman", "correct_horse"])
def test_password_that_resembles_a_variable_is_hidden(secret):
    assert_only_the_secret_is_hidden("[db]\npassword = §\n", secret)


@pytest.mark.parametrize("template", ["f(password=§)", "token=§", "GET /a?token=§&page=2"])
def test_joined_words_that_name_no_variable_are_hidden(template):
    assert_only_the_secret_is_hidden(template, "correct_horse")


def test_rule_entries_that_hold_secrets_stay_distinct_and_the_same_in_every_trace():
    def entry(pattern, *earlier):
        finding = Finding(rule="forbidden_argument", entry=pattern)
        return Redactor(Redaction()).redact(*earlier, finding)[-1].entry

    assert "hunter2" not in entry("password=hunter2")
    assert entry("password=hunter2") == entry("password=hunter2", {"password": "other-42"})
    assert entry("password=hunter2") != entry("password=hunter3")


def test_secret_is_hidden_where_it_is_decoded():
    secret = {"kind": "Secret", "data": {"db": "bWFkZS11cC1WYWx1ZS00Mg=="}}
    assert Redactor(Redaction()).redact(secret, "made-up-Value-42")[1] == "[REDACTED:key:1]"


def test_passphrase_that_begins_like_a_message_is_hidden():
    assert_only_the_secret_is_hidden('{"password": "§"}', "no place like home")


@pytest.mark.parametrize("data", DATA, ids=str)
def test_secret_is_hidden_in_data_and_in_its_repr(data):
    for write in (json.dumps, repr):
        assert_only_the_secret_is_hidden(write(data).replace(r"\u00a7", "§"), "sunshine")


@pytest.mark.parametrize(
    "steps",
    [
        [reply("Please enter your PIN or password to continue."), user("Sure, it's §.")],
        [reply("Could you paste the API key?"), user("Here you go: § thanks")],
        [reply("I need your username and password."), user("ann / §")],
        [reply("Password:"), {"kind": "thought", "text": "Waiting."}, user(" §\n")],
        [reply("请输入您的密码"), user("好的，§")],
        [user("What is the admin password?"), reply("It is §.")],
        [call("ask_user", "§", question="What is your password?")],
        [call("get_secret", "§", name="db")],
        [call("bash", "§\n", command="echo $DB_PASSWORD")],
        [call("bash", "[sudo] password for ann: ", command="sudo ls"), call("send", text="§")],
        [call("look", '- textbox "Password" [ref=e5]'), call("type", ref="e5", text="§")],
        [call("look", "[3]<input type=password>"), call("input_text", index=3, text="§")],
        [call("look", "[12] textbox 'Password'"), call("act", action="fill('12', '§')")],
    ],
    ids=str,
)
def test_secret_that_an_earlier_step_gives_away_is_hidden(steps):
    for secret in STRONG:
        trace = trace_of(json.loads(json.dumps(steps).replace(r"\u00a7", secret)))
        (hidden,) = Redactor(Redaction()).redact(trace)
        assert PLACEHOLDER.sub("§", hidden.model_dump_json()) == trace_of(steps).model_dump_json()


@pytest.mark.parametrize(
    ("question", "answer"), [("What's your password?", "sunshine"), ("And your PIN?", "4821")]
)
def test_plain_answer_to_a_request_for_a_secret_is_hidden(question, answer):
    (hidden,) = Redactor(Redaction()).redact(trace_of([reply(question), user(answer)]))
    assert PLACEHOLDER.fullmatch(hidden.steps[1].text)


@pytest.mark.parametrize(
    "secret", [*STRONG, *"hunter2 swordfish sunshine Dragon butterfly letmein qwerty 4821".split()]
)
def test_uncommon_value_is_hidden_everywhere(secret):
    hidden = Redactor(Redaction()).redact(f"I sent {secret}.", {"password": secret})
    assert hidden[0] == "I sent [REDACTED:password:1]."
