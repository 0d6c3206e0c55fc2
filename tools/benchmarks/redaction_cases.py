"""Made-up personal data in tool traffic, model-labelled: `«type|text»` marks what ought to be redacted."""

CASES = r"""
{"to":"«email|maria.santos@example.org»","cc":["«email|j.k+billing@mail.example.co.uk»"]}
Author: Dev One <«email|dev1@users.noreply.example.com»>
{"body":"{\"reply_to\":\"«email|ops\u0040example.net»\"}"}
GET /unsubscribe?email=«email|li.wei%40example.cn»&list=7
<a href="mailto:«email|sales&#64;example.com»">write</a>
Schreiben Sie an «email|jürgen@müller.example».
SELECT * FROM users WHERE email = '«email|PAT@EXAMPLE.COM»';
id,email\n7,«email|n_okoye@example.ng»\n8,«email|x@example.io»
reach me: «email|tom at example dot com»
contact «email|anna[at]example.org» for access
{"ssn":"«ssn|219-09-9999»","dob":"1980-02-11"}
Employee SSN: «ssn|457555462»
applicant «ssn|536 22 8726» approved
WHERE tax_id LIKE '%«ssn|321-54-9876»%'
row 14: Doe,«ssn|401-23-7788»,active
{"taxpayer":"«ssn|612345987»"}
my social is «ssn|523.41.6677»
W-2 for «ssn|134-56-2290».
{"number":"«card|4242424242424242»","exp":"12/29"}
{"pan":«card|5555555555554444»}
Amex «card|3782 822463 10005» declined
charged to «card|4000-0566-5566-5556» at 10:42
Discover «card|6011111111111117», JCB «card|3566002020360505»
card=«card|2223003122003222»&cvc=123
Diners «card|3056 930902 5904»
typed as «card|4111 1111 1111 1112» (check digit wrong)
card «card|4012 8888\n8888 1881» wrapped
{"iban":"«iban|DE89370400440532013000»","bic":"COBADEFFXXX"}
Pay to «iban|GB29 NWBK 6016 1331 9268 19» by Friday
IBAN: «iban|FR14 2004 1010 0505 0001 3M02 606»
konto «iban|nl91abna0417164300»
«iban|ES91 2100 0418 4502 0005 1332»;«iban|CH9300762011623852957»
refund «iban|NO9386011117947» sent
IBAN«iban|IT60X0542811101000000123456»
{"phone":"«phone|+14155550132»"}
Call «phone|(212) 555-0188» or «phone|646.555.0143»
Tel. «phone|+49 30 901820»
London office: «phone|020 7946 0958»
rappelez le «phone|06 12 34 56 78»
{"mobile":"«phone|9876543210»"}
hotline «phone|1-800-555-0199»
WhatsApp «phone|+55 (11) 91234-5678»
text me on «phone|4155550177»
ring «phone|555-0123» after six
Handy «phone|0171/2345678»
call «phone|415 555 0166» today
{"timestamp_ms":1780000000123,"start_ns":1780000000123456789,"us":1780000000123456}
request 550e8400-e29b-41d4-a716-446655440000 took 1234.5678 ms
commit 9fceb02d0ae598e95dc970b74767f19372d61af8 (HEAD -> main)
sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
added react@18.2.0, @types/node@20.11.5 and lodash@4.17.21
<img src="logo@2x.png"> @media (min-width: 600px)
git clone git@github.com:example/project.git
ssh deploy@build.example.com uptime
systemctl status getty@tty1.service
uses: actions/checkout@v4
@@ -120,7 +120,9 @@ def main():
2026-03-01T09:15:00.123+01:00 INFO 192.168.100.200:8080 200 1532
Mar  1 09:15:00 host kernel: [12345.678901] eth0: 00:1a:2b:3c:4d:5e
-rw-r--r-- 1 root root 1073741824 2026-03-01 09:15 disk.img
0000000 0457 0114 0002 0001 0000 0000
ISBN 978-0-306-40615-7, EAN 4006381333931
tracking 1Z999AA10123456784, order 112-4455667-8899001
part no. 250-100-4000 in stock
invoice 100-20-3000 is overdue
{"lat":+37.7749295,"lon":-122.4194155}
balance changed by +1 250 000 000
{"message_id":1212092628029698048,"imei":"490154203237518"}
arn:aws:iam::123456789012:role/deploy
password = os.environ["DB_PASSWORD"]
def login(user: str, password: str) -> None:
api_key: ${{ secrets.API_KEY }}
{"password":"********","max_tokens":4096}
{"password":"Password must have 8 characters"}
access_token = response.json()["access_token"]
secret = settings.SECRET_KEY
Bearer authentication is required
pip install scikit-learn task-queue-worker-v2-experimental
-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA\n-----END PUBLIC KEY-----
version 10.0.19045.4046, CVE-2024-3094, RFC 6962
pi is 3.141592653589793 and 2**53 is 9007199254740992
"""
