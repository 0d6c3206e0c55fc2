"""Damage for seed inputs. Changing bytes seldom leaves JSON valid, so whole values are swapped too."""

import re

VALUES = [
    *b'null true 0 -1 1.5 1e999 NaN "" [] {} [[]] {"a":{}} "\\ud800" "\\u0000" "\xc2\xb2" "\xd9\xa3"'.split(),
    *(str(number).encode() for number in (2**53, 2**63, 2**64, 10**400)),
    b"9" * 5000,
    b'"%b"' % (b"\xc3\xa9" * 3000),
    *(b"[" * depth + b"]" * depth for depth in (70, 300, 2000)),
]
MARKS = [*(bytes([mark]) for mark in b'\0\n\r\t "\\,:+-=%/[{\xff'), b"\n\n", b"\xef\xbb\xbf", b"\xe2\x80\xa8"]
_VALUE = re.compile(rb'"(?:[^"\\]|\\.)*+"(?!:)|[0-9]+|\{[^{}]*\}|\[[^][]*\]')


def mutate(data, random):
    start = random.randint(0, len(data))
    end = min(len(data), start + random.choice([0, 1, 1, 4, 50, len(data)]))
    if random.random() < 0.5 and (value := _VALUE.search(data, start)):
        return data[: value.start()] + random.choice(VALUES) + data[value.end() :]
    new = random.choice([b"", random.randbytes(1), random.choice(MARKS), data[start:end] * 2])
    return data[:start] + new + data[end:]
