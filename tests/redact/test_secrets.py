import json
import subprocess
import sys
from random import Random

import pytest

from tools.benchmarks.redaction_corpus import Sample, fill, samples
from vlog.redact.redactor import Redactor

redact = Redactor().text


@pytest.mark.parametrize(
    "line",
    [
        # Colour codes, around a value and inside it
        "a.txt:␛[01;31m␛[K«ghp_⟦a36⟧»␛[m␛[K",
        "␛[31m«AKIA␛[m␛[K⟦U16⟧» found",
        r"b'\x1b[1m«shpat_⟦h32⟧»\x1b[0m'",
        "␛[1mDB_PASSWORD␛[0m=␛[33m«⟦a14⟧»␛[0m",
        "id␛[1m«dop_v1_⟦h64⟧»␛[0m",
        # Joined to what stands before or after
        "-«ghp_⟦a36⟧»⏎+kept",
        "-«⟦jwt⟧»",
        "old_«AKIA⟦U16⟧»",
        "backup_«dapi⟦h32⟧»",
        "(«pul-⟦h40⟧»), or «pul-⟦h40⟧».",
        "  1→«-----BEGIN RSA PRIVATE⟦a0⟧ KEY-----⏎  2→⟦b64⟧⏎  3→⟦b20⟧»",
        "k.pem:1:# «-----BEGIN EC PRIVATE⟦a0⟧ KEY-----⏎k.pem-2-# ⟦b64⟧⏎k.pem-3-# -----END EC PRIVATE KEY-----» ok",
        # Pairs
        '[{"name": "SMTP_PASSWORD", "value": "«⟦a14⟧»"}, {"name": "LOG_LEVEL", "value": "debug"}]',
        '{"value":"«⟦a14⟧»","name":"DB_PASS"}',
        '{"Name": "/db/password", "Type": "SecureString", "Value": "«⟦a14⟧»"}',
        "- name: API_TOKEN⏎  value: «⟦a20⟧»⏎- name: MODE⏎  value: fast",
        '<add key="SmtpPassword" value="«⟦a12⟧»" />',
        # Vendors that only the rules know, and one that nobody does
        "«SG.⟦u22⟧.⟦u43⟧» «PMAK-⟦h24⟧-⟦h34⟧» «rubygems_⟦h48⟧»",
        "«acme_live_⟦a40⟧» «gsk_⟦a48⟧»",
        # Names
        "MYSQL_PASS=«⟦a14⟧»⏎DB_PW=«⟦a12⟧»⏎DEPLOY_TOKEN=«⟦a30⟧»⏎PORT=8080",
        "ADMIN_PASSWORD=«Tr0ub4dor&3(x)»",
        "NEXTAUTH_SECRET=«⟦a9⟧/⟦a33⟧=»",
        "İİİİ password=«⟦a12⟧» İ",
        "app --token «⟦h20⟧» --verbose",
        "$password = $_POST['password']; secret = base64.b32decode(seed)",
        # A URL's password with signs that should have been escaped
        "postgres://u:«Zk39/dmsoQ4»@h/db",
        "postgres://u:«p@ss/w0rdQ4»@h/db",
        "redis://:«/⟦a9⟧/+⟦a9⟧/»@cache:6379/0,redis://:«a/b#c?d»@other/1",
        "postgres://u:«⟦a9⟧»@h/db?user=a@b https://u:«⟦a9⟧»@npm/@scope/x https://u:«⟦a9⟧»@h:81/a@b",
        # To the end of a line or a block
        "password: «correct horse battery»",
        "db:\r⏎  password: «my dog has fleas» # rotate\r⏎  pool: 5",
        '  7→  - passphrase: «correct "horse" battery»⏎  8→    port: 1',
        "[db]⏎password = «correct horse battery»⏎port = 1",
        "Admin password: «correct horse battery» user: jo",
        "PGPASSWORD=«⟦a12⟧» psql -h db",
        "password: |⏎  «⟦a12⟧»⏎user: jo",
        "db:\r⏎  - api_key: >- # new\r⏎      «⟦a12⟧\r⏎\r⏎      and more»\r⏎\r⏎    user: jo",
        "  1→password: |⏎  2→  «correct horse⏎  3→  battery»⏎  4→user: jo",
        "- name: DB_PASSWORD⏎  value: |⏎    «⟦a12⟧»⏎- name: MODE",
        "password:⏎  «Zk39dmsoR1»⏎api_key:⏎  - «Zk39dmsoR2»⏎  - «Zk39dmsoR3»⏎secret:⏎  value: «Zk39dmsoR4»",
        # In a list or an object
        '{"password":["«Zk39dmsoR1»","«hunter2»"],"user":["Zk39dmsoR1"]}',
        '{"password":{"value":"«Zk39dmsoR2»"},"other":{"value":"Zk39dmsoR2"}}',
        '{"auth":{"user":"Zk39dmsoR1","password":{"type":"string","prod":["«Zk39dmsoR2»"]}}}',
        '{⏎  "api_keys": [⏎    "«Zk39dmsoR1»",⏎    "«Zk39dmsoR2»"⏎  ]⏎}',
        "{'password': {'sensitive': True, 'value': '«open sesame»'}}",
        '{"name":"password","value":["«Zk39dmsoR1»"]}',
        '{"headers":[["X-Api-Key","«Zk39dmsoR4»"],["Accept","text/html"]]}',
        '["Host","h","X-Api-Key","«Zk39dmsoR4»","Accept","*/*"]',
        '[⏎  [⏎    "password",⏎    "«Zk39dmsoR4»"⏎  ],⏎  [⏎    "Authorization",⏎    "Basic «⟦a12⟧»"⏎  ]⏎]',
        "[(b'x-api-key', b'«Zk39dmsoR4»')]",
        # Longer than its format
        "minted «ghs_⟦d7⟧_⟦jwt⟧» for the job",
        "«glpat-⟦u20⟧.01.⟦l9⟧» expires",
        "DB_PASS=«⟦a900⟧» next",
    ],
)
def test_the_secret_goes_whole_and_nothing_else(line):
    marked = fill(line, Random(1))
    text = marked.replace("«", "").replace("»", "")
    expected = "[REDACTED:secret]".join(part.rpartition("»")[2] for part in marked.split("«"))
    assert redact(text) == expected
    assert json.loads(redact(json.dumps({"output": text}))) == {"output": expected}
    assert redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "https://host:8080/a@b http://[::1]:80/a@b http://h:${PORT}/a@b http://h:port/a@b file://c:/a@b",
        "http://localhost:3000,http://h/a@b docker://registry:5000/app@sha256:ab",
        "password: The one that opens the vault.",
        "password: must be longer",
        "password: str = None",
        "password = await ask()",
        "password: |\nuser: somebody",
        "password: |\n  ${DB_PASSWORD}\n",
        "password:\n  type: string\n  minLength: 8",
        "if not password:\n    retry4ever_77",
        '{"password":{"type":"string"}}',
        '{"password":{"type":["string","null"],"pattern":"^[a-z0-9]{8,64}$","maxLength":1000000}}',
        '{"password":{"secretKeyRef":{"name":"db-7f9c4d2x","key":"main"}}}',
        '{"password":["This field is required.","min:8"],"secrets":["db_password"],"tokens":["Hello"]}',
        '{"password":[],"next":"Zk39dmsoR1"}',
        "credentials = {'id': token['accessToken']['accountId']}",
        '{"AccessKey":{"actions":{"params":[{"value":"Inactive"}]},"target":"InstanceId"}}',
        '["password: [","hello there"]',
        '[["password","username"],["api_key","created_at"],["X-Api-Key","X-B3-TraceId"]]',
    ],
)
def test_what_only_describes_a_secret_stays(text):
    for form in (text, json.dumps({"output": text, "next": "kept"})):
        assert redact(form) == form


def test_a_number_under_a_secret_s_name_leaves_valid_json():
    assert json.loads(redact('{"password": {"value": 12345678}}')) == {
        "password": {"value": "[REDACTED:secret]"}
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"ssn":"912-70-5544"}', '{"ssn":"[REDACTED:ssn]"}'),
        ("Social Security Number: 000 12 3456", "Social Security Number: [REDACTED:ssn]"),
        ('{"name":"tax_id","value":"666123456"}', '{"name":"tax_id","value":"[REDACTED:ssn]"}'),
        ("filed under 912-70-5544, part 912-10-5544", "filed under [REDACTED:ssn], part 912-10-5544"),
        ("card_number=4111111111111112", "card_number=[REDACTED:card]"),
        ("IBAN: DE00 3704 0044 0532 0130 00.", "IBAN: [REDACTED:iban]."),
        ("\x1b[1m123-45-6789\x1b[0m", "\x1b[1m[REDACTED:ssn]\x1b[0m"),
    ],
)
def test_a_labelled_or_coloured_number_goes(text, expected):
    assert redact(text) == expected


def test_the_score_counts_a_tail_as_a_miss():
    sample = Sample("", "key ", "abc123", " end")
    assert sample.is_right(lambda text: text.replace("abc123", "[REDACTED:secret]"))
    assert not sample.is_right(lambda text: text.replace("abc12", "[REDACTED:secret]"))


def test_the_tuned_corpus_meets_its_targets():
    marks = [(bool(sample.secret), sample.is_right(redact)) for sample in samples("tuned", 2)]
    secrets, harmless = ([right for secret, right in marks if secret == kind] for kind in (True, False))
    assert min(len(secrets), len(harmless)) > 400
    assert sum(secrets) / len(secrets) >= 0.95
    assert sum(harmless) / len(harmless) > 0.98


def test_the_rules_load_only_for_a_random_word():
    usual = '{"call_id":"toolu_01⟦a22⟧","session":"⟦uuid⟧","commit":"⟦h40⟧","path":"/p/⟦uuid⟧.jsonl"}'
    program = """import sys
from vlog.redact.redactor import Redactor
for text in sys.argv[1:]:
    Redactor().text(text)
    print("kingfisher_sdk" in sys.modules)"""
    texts = [fill(text, Random(1)) for text in (usual, "shpat_⟦h32⟧")]
    said = subprocess.run([sys.executable, "-c", program, *texts], capture_output=True, text=True, check=True)
    assert said.stdout.split() == ["False", "True"]


def test_redacting_again_changes_nothing():
    texts, chance = ["".join(sample[1:]) for sample in samples("tuned", 1)], Random(1)
    for text in texts:
        clean = redact(chance.choice(" \n,").join([text, chance.choice(texts)]))
        assert redact(clean) == clean


def test_numbers_in_redacted_details_keep_their_digits():
    assert Redactor().details('{"to":"a@example.org","sum":10.50}') == '{"to":"[REDACTED:email]","sum":10.50}'
