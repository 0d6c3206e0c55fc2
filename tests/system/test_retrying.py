from itertools import islice

import pytest

from vlog.system.retrying import backoff, retry


def failing(*errors):
    left = list(errors)

    def work():
        if left:
            raise left.pop(0)
        return "done"

    return work


def test_each_failure_waits_and_only_a_new_one_is_told():
    told, waited = [], []
    work = failing(OSError("a"), OSError("a"), OSError("b"), OSError("a"))
    assert retry(work, OSError, range(1, 9), told.append, waited.append) == "done"
    assert (list(map(str, told)), waited) == (["a", "b", "a"], [1, 2, 3, 4])


@pytest.mark.parametrize(
    "options",
    [{"pauses": [0]}, {"wait": lambda _: True}, {"lasting": TimeoutError}, {"passing": KeyError}],
    ids=["no pause is left", "stopped", "lasting", "another kind"],
)
def test_the_error_is_raised(options):
    with pytest.raises(TimeoutError):
        retry(failing(TimeoutError(), TimeoutError()), **{"passing": OSError, "pauses": [0, 0], **options})


def test_pauses_double_up_to_their_bound():
    pauses = zip(islice(backoff(1, 4), 5), [1, 2, 4, 4, 4], strict=True)
    assert all(most / 2 <= pause <= most for pause, most in pauses)
